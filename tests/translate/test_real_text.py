"""Whatever the model, what is no language comes back, and line N answers line N."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import write_lines
from transformer.config import Config, Sampling
from transformer.corpus.vocab import Vocab
from transformer.datasets.sample import sample_pairs
from transformer.model import Transformer
from transformer.translate import Translator
from transformer.translate.layout import Fences
from transformer.translate.sentences import sentences_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def untrained(tgt, kind):
    "It writes nonsense, digits and brackets among it."
    torch.manual_seed(0)
    config = Config(src="en", tgt=tgt, vocab=kind, vocab_size=500, tied=False, beam=2, extra_length=3)
    config = config.replace(encoder_layers=1, decoder_layers=1, d_model=16, d_ff=16, heads=1)
    vocab = Vocab.learn([*sample_pairs("valid", "en", tgt), *[("1 2 3 X", "1 2 3 X < &")] * 5], config)
    return Translator(Transformer(config, *vocab.sizes), vocab, config, quiet=True)


@pytest.fixture(scope="module", params=["de bpe", "zh bpe", "de word", "trained", "t5"])
def translator(request, _trained, stand_in):
    if request.param in ("trained", "t5"):
        return Translator.load(_trained if request.param == "trained" else stand_in("t5")[0])
    return untrained(*request.param.split())


WORDS = ["A", "girl", "sings", "the", "COOK", "tea,", "today.", "X"]
KEPT = [
    "https://example.org/a.B?c=1",
    "me@example.net",
    "%1$s",
    "{name}",
    "{{x}}",
    "`a. B`",
    "👩‍👩‍👧",
    "Ελλάδα",
    "東京",
    "&lt;",
]


@seeded
@given(st.lists(st.sampled_from(WORDS), max_size=9), st.sets(st.sampled_from(KEPT)), st.randoms(), st.booleans())
def test_pieces_come_back_once_and_numbers_stay(translator, words, kept, rng, sample):
    rng.shuffle(parts := [*words, *sorted(kept), "4471"])
    how = {"sampling": Sampling()} if sample else {}
    first, blank, last = translator.translate([f"  - {' '.join(parts)}\tA girl sings.\nA dog", "", "---"], **how)
    assert (
        (blank, last) == ("", "---")
        and first.startswith("  - ")
        and re.fullmatch("[^\t\n]+\t[^\t\n]*\n[^\t\n]*", first)
    )
    assert all(first.split("\t")[0].count(piece) == 1 for piece in kept - {"&lt;", "東京"})
    assert all(piece in first for piece in kept & {"&lt;"}) and re.search(r"(?<!\d)4471(?!\d)", first)


def element(children):
    return st.tuples(st.sampled_from(["b", "g", "p"]), st.lists(children, max_size=3)).map(
        lambda each: f'<{each[0]} id="a>b">{" ".join(each[1])}</{each[0]}>'
    )


LEAVES = st.sampled_from([*WORDS, "sings. A", '<x id="1"/>', "&amp;", "&lt;", "%s", "🙂", "7"])


@seeded
@given(st.lists(st.recursive(LEAVES, element, max_leaves=8), min_size=1, max_size=5).map(" ".join))
def test_tags_stay_well_formed_and_nested_as_they_were(translator, line):
    def shape(node):
        return node.tag, sorted(node.items()), sorted(map(shape, node))

    line = f"<i>{line}</i>"
    (found,) = translator.translate([line])
    found = re.sub(r"[\x00-\x1f\ufffe\uffff]", "", found)  # which an untrained model spells in bytes
    assert shape(ElementTree.fromstring(found)) == shape(ElementTree.fromstring(line))


@seeded
@given(st.lists(st.text(max_size=30) | st.text("Aa1 .*_[]()<>/`|\t\n-😀\U00040000\U00060001"), max_size=3))
def test_any_text_gets_an_answer(translator, lines):
    for line, found in zip(lines, translator.translate(lines), strict=True):
        assert found == line or any(map(str.isalpha, line))
        assert found.count("\n") == line.count("\n") and found.count("😀") == line.count("😀")


@pytest.mark.parametrize("split", [True, False])
def test_terms_are_used(translator, split):
    glossary = {"girl": "Göre", "tired cook": "Küchen-Chef", "cook": "Koch", "公园": "Ωpark"}
    first, second = translator.translate(["A Tired cook sees a girl", "the 公园 sings"], split=split, glossary=glossary)
    assert "Göre" in first and "Küchen-Chef" in first and "Ωpark" in second


def test_a_glossary_is_read_like_a_corpus_and_a_fence_spans_blocks(cli, run):
    Path("terms.csv").write_text("de,en\nGöre,girl\n", encoding="utf-16")
    write_lines("page.md", ["# A girl sings.", "```", *["A girl sings."] * 30_000, "```", "A girl sings."])
    first, *middle, last = cli("translate", run, "--input", "page.md", "--glossary", "terms.csv").out.splitlines()
    assert first == f"# {last}" and "Göre" in last and set(middle) == {"```", "A girl sings."}
    assert "also an input" in cli("translate", run, "--glossary", "terms.csv", "--output", "terms.csv", status=1).err


@pytest.mark.parametrize(
    "unit", ["(", "[a", "<b>", "<a ", "`", "*_", "{", "a@", "a.", "😀", "&", "%", "<b>a", "1 ", "a "]
)
def test_a_hostile_line_is_read_whole(run, unit):
    "A pattern that took quadratic time would not finish; `benchmarks/text.py` measures that."
    reader, line = Translator.load(run).reader, unit * (20_000 // len(unit))
    parts, pieces = reader.read(line, Fences())
    marks = [mark.character for part in parts if not isinstance(part, str) for mark in part.marks]
    kept = pieces.restore("".join(part for part in parts if isinstance(part, str)) + "".join(marks))
    assert kept == line or any(map(str.isalpha, unit))
    assert kept.count("<b>") == line.count("<b>")


def test_the_cases_of_real_text(corpora, run):
    "A file of inputs and their right values, beside the corpora."
    cases = [json.loads(line) for line in corpora("../cases/text.jsonl").read_text("utf-8").splitlines()]
    translators = {"en-de": Translator.load(run), "en-zh": untrained("zh", "bpe")}
    for case in cases:  # these two models know too few words for the rest
        if case["kind"] not in ("false_split", "all_caps"):
            assert is_right(case, translators.get(case.get("pair"))), case


def is_right(case, translator):
    ((kind, value),), text = case["must"].items(), case["input"]
    if kind == "sentences":
        return len(sentences_of(text, case["language"])) == value
    (found,), translate = translator.translate([text]), translator.translate
    return {
        "contains": lambda: all(found.count(each) == 1 for each in value),
        "starts_with": lambda: found.startswith(value),
        "equals": lambda: found == value,
        "number": lambda: value in re.findall(r"\d+", found),
        "same_as": lambda: [found] == translate([value]),
        "same_as_ignoring_case": lambda: found == translate([value])[0].upper(),
        "same_as_joined": lambda: found == translator.reader.space.join(translate(value)),
        "same_as_no_split": lambda: [found] == translate([value], split=False),
        "no_letters": lambda: not any(map(str.isalnum, found)),
    }[kind]()
