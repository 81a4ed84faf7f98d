"""Sentence splitters on news whose sentences are known: boundaries that they miss, and cuts that they invent.

Sentences are joined in fives, without headlines and other lines that do not end as a sentence does. A few lines hold
two sentences, which counts against every splitter alike. Splitters that are not installed are left out:
pip install pysbd sentence-splitter syntok blingfire icu4py
"""

import os
import re
import sys
import time
from importlib import import_module as load
from itertools import accumulate, batched
from pathlib import Path

DATA = Path(os.environ.get("TRANSFORMER_DATA") or "data").expanduser()
SETS = {
    "valid": {lang: [f"newstest/newstest2013.{lang}"] for lang in ("en", "de")},
    "test": {
        "en": ["newstest/newstest2014.en", "ntrex/newstest2019-src.eng.txt"],
        "de": ["newstest/newstest2014.de", "ntrex/newstest2019-ref.deu.txt"],
        "zh": ["ntrex/newstest2019-ref.zho-CN.txt"],
    },
}


def syntok(_lang):
    analyse = load("syntok.segmenter").analyze
    return lambda text: ["".join(t.spacing + t.value for t in s) for paragraph in analyse(text) for s in paragraph]


SPLITTERS = {  # from a language to a function that splits a text
    "ours": lambda lang: lambda text: load("transformer.translate.sentences").sentences_of(text, lang),
    "sentencex": lambda lang: lambda text: load("sentencex").segment(lang, text),
    "pysbd": lambda lang: load("pysbd").Segmenter(lang).segment,
    "sentence-splitter (Moses)": lambda lang: load("sentence_splitter").SentenceSplitter(lang).split,
    "syntok": syntok,
    "blingfire": lambda _: lambda text: load("blingfire").text_to_sentences(text).split("\n"),
    "ICU": lambda lang: lambda text: list(load("icu4py.breakers").SentenceBreaker(text, f"{lang}@ss=standard")),
}


def boundaries(sentences):
    "Counted in letters and digits, so that a quotation mark may go to either side."
    ends = list(accumulate(sum(map(str.isalnum, sentence)) for sentence in sentences))
    return set(ends) - {0, ends[-1]}


def paragraphs(names):
    lines = [line.strip() for name in names for line in (DATA / name).read_text(encoding="utf-8").split("\n")]
    return list(batched((line for line in lines if re.search(r"""[.?!。？！]["'”“’»)）]*$""", line)), 5))


def errors(split, groups, space):
    split("A first call. It loads the tables.")
    began = time.perf_counter()
    found = [split(space.join(group)) for group in groups]
    seconds, pairs = (
        time.perf_counter() - began,
        [(boundaries(a), boundaries(b)) for a, b in zip(groups, found, strict=True)],
    )
    missed, invented = sum(len(true - cut) for true, cut in pairs), sum(len(cut - true) for true, cut in pairs)
    return f"{missed} missed, {invented} invented, {1e6 * seconds / sum(map(len, groups)):.0f} µs"


if __name__ == "__main__":
    texts = {lang: paragraphs(names) for lang, names in SETS[sys.argv[1] if sys.argv[1:] else "test"].items()}
    print(
        "boundaries",
        *(f"{lang} {sum(len(group) - 1 for group in groups)}" for lang, groups in texts.items()),
        sep=" | ",
    )
    for name, make in SPLITTERS.items():
        cells = []
        for lang, groups in texts.items():
            try:
                cells.append(errors(make(lang), groups, "" if lang == "zh" else " "))
            except Exception as error:  # it is not installed, or lacks the language
                cells.append(type(error).__name__)
        print(name, *cells, sep=" | ", flush=True)
