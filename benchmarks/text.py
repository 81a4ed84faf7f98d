"""What real text costs and gains: tags, terms, the default against whole lines, and hostile lines.

python benchmarks/text.py RUN PART [PART ...], for a model from English to German, with the corpora of TRANSFORMER_DATA.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

from transformer.datasets import load_dataset
from transformer.evaluation.metrics import bleu
from transformer.translate import Translator
from transformer.translate.glossary import Glossary
from transformer.translate.layout import Fences

DATA = Path(os.environ.get("TRANSFORMER_DATA") or "data").expanduser()
TAG, PAIR = re.compile(r"</?[a-z]+\b[^<>]*>"), re.compile(r'<g id="(\d+)">(.*?)</g>')


def read(stem):
    return [(DATA / f"{stem}.{lang}").read_text(encoding="utf-8").splitlines() for lang in ("en", "de")]


def timed(work, *args, **options):
    began = time.perf_counter()
    return work(*args, **options), time.perf_counter() - began


def holds(text, term):
    return bool(re.search(rf"(?<!\w){re.escape(term)}(?!\w)", text))


def bare(lines):
    return [TAG.sub("", line) for line in lines]


def tags(translator):
    sources, references = read("tags/glossary")
    (tagged, slower), (plain, seconds) = (timed(translator.translate, each) for each in (sources, bare(sources)))
    kept = sum(sorted(TAG.findall(a)) == sorted(TAG.findall(b)) for a, b in zip(sources, tagged, strict=True))
    placed = [
        dict(PAIR.findall(found)).get(number) == word
        for found, reference in zip(tagged, references, strict=True)
        for number, word in PAIR.findall(reference)
        if holds(TAG.sub("", found), word)
    ]
    scores = [f"{bleu(bare(each), bare(references), 'de'):.2f}" for each in (tagged, plain)]
    print(f"tags: all kept in {kept} of {len(sources)}; {sum(placed)} of {len(placed)} round exactly the right word;")
    print(f"  BLEU {scores[0]}, and {scores[1]} without tags; {slower / seconds:.2f}x the time")


def terms(translator):
    "Each sentence has a glossary of its own."
    items = [json.loads(line) for line in (DATA / "terms/iate.jsonl").read_text(encoding="utf-8").splitlines()]
    sources, references = [item["en"] for item in items], [item["de"] for item in items]
    own = {item["en"]: Glossary(map(tuple, item["terms"])) for item in items}
    free, seconds = timed(translator.translate, sources)
    usual = translator.reader.read
    translator.reader.read = lambda line, fences, _: usual(line, fences, own[line])  # all in one call
    bound, slower = timed(translator.translate, sources)
    del translator.reader.read
    for name, found in ("without", free), ("with", bound):
        used = [holds(text, term) for text, item in zip(found, items, strict=True) for _, term in item["terms"]]
        print(f"terms: {name} a glossary, {sum(used)} of {len(used)} used, BLEU {bleu(found, references, 'de'):.2f}")
    print(f"  {slower / seconds:.2f}x the time")
    for size in 10, 100_000:
        glossary, built = timed(Glossary, {f"the term{i} word": f"Wort{i}" for i in range(size)})
        _, seconds = timed(lambda g=glossary: [translator.reader.read(line, Fences(), g) for line in sources])
        print(f"  {size:,} entries: {built:.2f} s to index, {1e6 * seconds / len(sources):.0f} µs to read a sentence")


def _against_whole_lines(translator, name, sources, references, repeats):
    found = [[timed(translator.translate, sources, split=split) for split in (True, False)] for _ in range(repeats)]
    (default, ours), (whole, theirs) = (min(each, key=lambda timing: timing[1]) for each in zip(*found, strict=True))
    scores = [f"{bleu(each, references, 'de'):.2f}" for each in (default, whole)]
    print(f"{name}: BLEU {scores[0]}, and {scores[1]} with --no-split; {ours / theirs:.2f}x its time")


def multi30k(translator):
    _against_whole_lines(translator, "multi30k", *map(list, zip(*load_dataset("multi30k", "test"), strict=True)), 5)


def news(translator):
    _against_whole_lines(translator, "newstest2014", *read("newstest/newstest2014"), 1)


def hostile(translator):
    for unit in (
        "(",
        "[a",
        "<b>",
        "<a ",
        "<b>a",
        "`",
        "*_",
        "{",
        "a@",
        "a.",
        "A. ",
        "😀",
        "&",
        "1 ",
        "a ",
        "%s",
        "a_",
        "/a",
    ):
        lines = (unit * (size // len(unit)) for size in (25_000, 100_000))
        short, long = (timed(translator.reader.read, line, Fences())[1] for line in lines)
        print(
            f"hostile: 100,000 characters of {unit!r} are read in {long:.2f} s, {long / short:.1f}x a quarter of them"
        )


if __name__ == "__main__":
    translator = Translator.load(sys.argv[1], tgt="de", precision=os.environ.get("PRECISION", "auto"))
    translator.quiet = True
    translator.translate(["A <b>first</b> call, of 3."], glossary={"call": "Anruf"})
    for part in sys.argv[2:]:
        {each.__name__: each for each in (tags, terms, multi30k, news, hostile)}[part](translator)
