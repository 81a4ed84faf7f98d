"""Scores against published ones, and their labels."""

import re
from pathlib import Path

import pytest

from tests.helpers import TINY, write_lines
from transformer import datasets
from transformer.datasets.sample import sample_pairs
from transformer.evaluation.metrics import lower_cased
from transformer.run import Run


@pytest.mark.parametrize(("system", "published"), [("uedin-nmt.4722", 28.30), ("online-F.0", 15.45)])
def test_published_scores(corpora, cli, system, published):
    hyp, ref = corpora(f"scoring/newstest2017.{system}.en-de"), corpora("newstest/newstest2017.de")
    scores = cli("evaluate", "--hyp", hyp, "--ref", ref, "--tgt", "de", "--json").json()
    assert round(scores["bleu"], 2) == published
    assert system == "online-F.0" or round(scores["paper_bleu"], 2) == 28.46  # by tensor2tensor's recipe


def test_lowercase_bleu_tokenises_as_the_published_reference_does(corpora):
    published = corpora("multi30k/test_2016_flickr.lc.norm.tok.de").read_text(encoding="utf-8").splitlines()
    assert lower_cased([tgt for _, tgt in datasets.load_dataset("multi30k", "test")], "de") == published


def test_scoring_keeps_its_place_too(cli):
    write_lines("hyp", ["a\rb\u2028c\x85d\fe", "", "f g h i"])
    Path("ref").write_bytes("a b c d e\r\n\r\nf g h i\r\n".encode("utf-8-sig"))
    scores = cli("evaluate", "--hyp", "hyp", "--ref", "ref", "--tgt", "de", "--json").json()
    assert (scores["sentences"], round(scores["bleu"])) == (3, 100)


def test_perplexity_does_not_depend_on_smoothing(cli, corpus):
    cli("train", *corpus, "--out", "parent", "--steps", 5, *TINY)
    for smoothing in "0", "0.5":
        cli("train", *corpus, "--init", "parent", "--out", smoothing, "--steps", 1, "--set", f"smoothing={smoothing}")
    plain, smoothed = Run("0"), Run("0.5")
    assert plain.records("train")[0]["loss"] != smoothed.records("train")[0]["loss"]
    assert plain.records("valid")[0]["perplexity"] == smoothed.records("valid")[0]["perplexity"]  # of the same weights


@pytest.mark.parametrize(("tgt", "flavours"), [("de", ["13a", "moses+compound-split", "moses"]), ("zh", ["zh"])])
def test_each_reported_bleu_names_its_tokeniser(cli, tgt, flavours):
    write_lines("a.tsv", map("\t".join, sample_pairs(tgt=tgt)[:40]))
    write_lines("b.tsv", map("\t".join, sample_pairs("test", tgt=tgt)[:5]))
    inputs = ["--train", "a.tsv", "--test", "b.tsv", "--src", "en", "--tgt", tgt]
    trained = cli("train", *inputs, "--out", "run", "--steps", 1, *TINY).err.partition("Test set")[2]
    for text in trained, cli("evaluate", "run", "--test", "b.tsv").out:
        assert [re.search(r"tok:([^|]+)", line)[1] for line in text.splitlines() if "BLEU" in line] == flavours


def test_every_reference_counts_in_any_format(cli):
    write_lines("hyp", ["a b c d", "e f g h"])
    write_lines("first", ["a b c d", "w x y z"])
    write_lines("second.csv", ["English,German", "One.,w x y z", "Two.,e f g h"])
    write_lines("third.xml", ['<refset><seg id="1">a b c d</seg><seg id="2">e f g h</seg></refset>'])
    command = ["evaluate", "--hyp", "hyp", "--src", "en", "--tgt", "de", "--json"]
    both = cli(*command, "--ref", "first", "--ref", "second.csv").json()
    assert round(both["bleu"]) == 100 and "nrefs:2" in both["signature"]
    assert round(cli(*command, "--ref", "third.xml").json()["bleu"]) == 100
    assert round(cli(*command, "--test", "second.csv").json()["bleu"]) == 50
    found = cli("compare", "hyp", "first", "--ref", "third.xml", "--tgt", "de", "--json").json()
    assert [round(row["bleu_difference"]) for row in found["systems"]] == [0, -50]
    write_lines("triples.tsv", ["source\ttranslation\treference", "One.\tw x y z\ta b c d"])
    assert cli("evaluate", "--hyp", "triples.tsv", "--ref", "triples.tsv", "--tgt", "de", "--json").json()["bleu"] == 0
    with pytest.raises(SystemExit):
        cli(*command, "--hyp", "first", "--ref", "first")


def test_a_score_on_what_was_learnt_by_heart_says_so(cli, run):
    write_lines("seen.tsv", map("\t".join, sample_pairs()[:30] + sample_pairs("test")[:10]))
    write_lines("new.tsv", map("\t".join, sample_pairs("test")[:10]))
    assert "trained on at least 30 of these 40" in cli("evaluate", run, "--test", "seen.tsv").err
    assert not cli("evaluate", run, "--test", "new.tsv").err
    assert "say nothing about real text" in cli("evaluate", run, "--data", "sample").err
    assert "say nothing about real text" in (run / "log.txt").read_text(encoding="utf-8")


def test_compare_tells_seeds_and_budgets_from_recipes(cli):
    cli("sweep", "--data", "sample", "--out", "s", "--grid", "steps=2,30", "--seeds", 1, 2, *TINY)
    write_lines("a.tsv", map("\t".join, sample_pairs("test")[:20]))
    seeds = cli("compare", "s/steps=30/seed-1", "s/steps=30/seed-2", "--test", "a.tsv").out
    assert "seeds of one recipe" in seeds and "95% interval" in seeds and "unequal" not in seeds
    variants = cli("compare", "s", "--test", "a.tsv").out
    assert all(part in variants for part in ["2 updates", "30 updates", "sd of 2 seeds", "t-test", "unequal training"])
