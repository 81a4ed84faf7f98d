"""Checks on real corpora. They run when TRANSFORMER_DATA holds them; data/README.md gives the layout."""

import hashlib

import pytest

from transformer import datasets
from transformer.data import Subwords
from transformer.reading import read_lines, read_pairs
from transformer.run import Run
from transformer.translate import Translator


@pytest.mark.parametrize(("system", "published"), [("uedin-nmt.4722", 28.30), ("online-F.0", 15.45)])
def test_published_scores(corpora, cli, system, published):
    hyp, ref = corpora(f"scoring/newstest2017.{system}.en-de"), corpora("newstest/newstest2017.de")
    scores = cli("evaluate", "--hyp", hyp, "--ref", ref, "--tgt", "de", "--json").json()
    assert round(scores["bleu"], 2) == published
    assert 0.2 < scores["paper_bleu"] - scores["bleu"] < 1.5


def test_multi30k_has_its_checksums_and_sizes(corpora):
    for name, expected in datasets._MULTI30K_SHA256.items():
        assert hashlib.sha256(corpora(f"multi30k/{name}").read_bytes()).hexdigest() == expected
    sizes = [len(datasets.load_dataset("multi30k", split)) for split in datasets.DATASETS["multi30k"][1]]
    assert sizes == [29_000, 1014, 1000, 1000, 461]


def test_real_text_round_trips_through_a_vocabulary_of_other_text(corpora):
    pairs = list(read_pairs(corpora("tatoeba/en-zh/valid.tsv")))
    subwords = Subwords.learn((side for pair in pairs for side in pair), 1500)
    assert len(subwords) == 1500
    for name in ["multi30k/train.de.gz", "newstest/newstest2014.de", "ntrex/newstest2019-ref.zho-CN.txt"]:
        for line in read_lines(corpora(name)):
            assert subwords.decode(subwords.encode(line)) == " ".join(line.split())


def test_quick_learns_multi30k(corpora, cli, monkeypatch):
    monkeypatch.setenv("TRANSFORMER_DATA", str(corpora("multi30k/train.en.gz").parents[1]))
    cli("train", "--data", "multi30k", "--out", "run", "--steps", 400)
    assert Run("run").records("valid")[-1]["bleu"] > 20

    translator = Translator.load("run")
    sources = [src for src, _ in datasets.load_dataset("multi30k", "valid")[:100]]
    assert translator.translate(sources) == translator.translate(sources[::-1], batch_size=3)[::-1]
