"""Checks on real corpora. They run when TRANSFORMER_DATA holds them; data/README.md gives the layout."""

import hashlib
from collections import Counter

import pytest

from transformer import datasets
from transformer.columns import Layout
from transformer.data import Subwords
from transformer.metrics import lower_cased
from transformer.reading import File
from transformer.run import Run
from transformer.sources import read_pairs
from transformer.translate import Translator


@pytest.mark.parametrize(("system", "published"), [("uedin-nmt.4722", 28.30), ("online-F.0", 15.45)])
def test_published_scores(corpora, cli, system, published):
    hyp, ref = corpora(f"scoring/newstest2017.{system}.en-de"), corpora("newstest/newstest2017.de")
    scores = cli("evaluate", "--hyp", hyp, "--ref", ref, "--tgt", "de", "--json").json()
    assert round(scores["bleu"], 2) == published
    assert 0.2 < scores["paper_bleu"] - scores["bleu"] < 1.5


def test_lowercase_bleu_tokenises_as_the_published_reference_does(corpora):
    published = corpora("multi30k/test_2016_flickr.lc.norm.tok.de").read_text(encoding="utf-8").splitlines()
    assert lower_cased([tgt for _, tgt in datasets.load_dataset("multi30k", "test")], "de") == published


def test_multi30k_has_its_checksums_and_sizes(corpora):
    for name, expected in datasets._MULTI30K_SHA256.items():
        assert hashlib.sha256(corpora(f"multi30k/{name}").read_bytes()).hexdigest() == expected
    sizes = [len(datasets.load_dataset("multi30k", split)) for split in datasets.DATASETS["multi30k"].splits]
    assert sizes == [29_000, 1014, 1000, 1000, 461]


@pytest.mark.parametrize(
    ("names", "layout", "count"),
    [
        ("europarl/europarl.en europarl/europarl.de", Layout("en", "de"), 20_000),
        ("ntrex/newstest2019-src.eng.txt ntrex/newstest2019-ref.zho-CN.txt", Layout("en", "zh"), 1997),
        ("tatoeba/en-zh/train.tsv", Layout("en", "zh"), 26_540),
        ("tatoeba/cmn-eng.zip", Layout("en", "zh"), 22_075),
        ("tatoeba/deu-eng.zip", Layout("en", "de"), 169_197),
        ("formats/tico19.en-zh.tmx", Layout("en", "zh"), 3071),
        ("formats/mmt16_task1_test.tar.gz", Layout("en", "de"), 1000),
        ("formats/wmt18-annotated.de-en.csv", Layout("de", "en", columns=["src", "ref"], skip_malformed=True), 3415),
        ("formats/wmt16-val.en-ro.hf.jsonl", Layout("en", "ro"), 16),
    ],
)
def test_real_files_load(corpora, names, layout, count):
    pairs = list(read_pairs([corpora(name) for name in names.split()], layout))
    assert len(pairs) == count and not any(side.endswith("\r") for pair in pairs for side in pair)
    assert sum(bool(src.strip() and tgt.strip()) for src, tgt in pairs) > 0.99 * count


@pytest.mark.parametrize("columns", ["src,ref", "2,4"])
def test_the_one_broken_row_of_a_real_csv_is_named_and_counted(corpora, cli, columns):
    path = corpora("formats/wmt18-annotated.de-en.csv")
    result = cli(
        "prepare", "--train", path, "--src", "de", "--tgt", "en", "--columns", columns, "--out", "new", "--json"
    )
    assert (result.json()["read"], result.json()["dropped"]["malformed"]) == (3415, 1) and "line 1383" in result.err


def test_sgml_equals_the_plain_text(corpora):
    sgml, plain = (
        [(en.split(), de.split()) for en, de in read_pairs([corpora(f"newstest/newstest2014{end}") for end in ends])]
        for ends in (["-deen-src.en.sgm", "-deen-ref.de.sgm"], [".en", ".de"])
    )
    assert len(sgml) == 3003 and sgml == plain


def test_the_splits_of_tatoeba_share_no_source(corpora):
    corpora("tatoeba/cmn-eng.zip")
    splits = [datasets.load_dataset("tatoeba-en-zh", split) for split in ("train", "valid", "test")]
    sources = [{src for src, _ in pairs} for pairs in splits]
    assert sum(map(len, splits)) == 22_075 and all(500 < len(pairs) < 1000 for pairs in splits[1:])
    assert len(set.union(*sources)) == sum(map(len, sources))


def test_real_text_round_trips_through_a_vocabulary_of_other_text(corpora):
    pairs = list(read_pairs(corpora("tatoeba/en-zh/valid.tsv")))
    subwords = Subwords.learn(Counter(word for pair in pairs for side in pair for word in side.split()), 1500)
    assert len(subwords) == 1500
    for name in ["multi30k/train.de.gz", "newstest/newstest2014.de", "ntrex/newstest2019-ref.zho-CN.txt"]:
        for line in File(corpora(name)).lines():
            assert subwords.decode(subwords.encode(line)) == " ".join(line.split())


def test_quick_learns_multi30k(corpora, cli):
    corpora("multi30k")
    cli("train", "--data", "multi30k", "--out", "run", "--steps", 400)
    assert Run("run").records("valid")[-1]["bleu"] > 20

    translator = Translator.load("run")
    sources = [src for src, _ in datasets.load_dataset("multi30k", "valid")[:100]]
    assert translator.translate(sources) == translator.translate(sources[::-1], batch_size=3)[::-1]
