"""The research features, through the command line."""

import csv
import json
import math
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, TINY, snapshot, wait_until, write_lines
from opencc import OpenCC
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from transformer.config import Sampling
from transformer.run import Run
from transformer.sample import sample_pairs
from transformer.translate import Translator

SOURCES, REFERENCES = map(list, zip(*sample_pairs("test")[:30], strict=True))
SAMPLE = ["--data", "sample", *TINY]


@pytest.fixture
def lines(cli):
    write_lines("in.en", SOURCES)
    write_lines("ref.de", REFERENCES)
    return lambda *args: cli("translate", *args, "--input", "in.en").out.splitlines()


def test_one_model_learns_both_directions_and_is_then_tuned_to_one(cli, run):
    settings = [*SAMPLE, "d_model=64", "batch_tokens=512", "both_directions=1"]
    cli("train", "--out", "both", "--steps", 450, *settings)
    for way in [], ["--reverse"]:
        assert cli("evaluate", "both", "--data", "sample", "--json", *way).json()["bleu"] > 60
    assert "one way only" in cli("evaluate", run, "--data", "sample", "--reverse", status=1).err

    cli("train", "--init", "both", "--data", "sample", "--src", "de", "--tgt", "en", "--out", "back", "--steps", 20)
    assert Run("back").config.both_directions == 0
    assert cli("evaluate", "back", "--data", "sample", "--json").json()["bleu"] > 60


def test_quick_is_fitted_once(cli, corpus):
    command = ["train", *corpus, "--set", "d_model=32", "heads=2", "batch_tokens=512", "extra_length=8", "--out"]
    assert "dropout=0.0 " in cli(*command, "short", "--epochs", 2).err
    assert "dropout=0.1 " in cli(*command, "long", "--epochs", 16).err
    assert "Resuming" in cli(*command, "short", "--epochs", 16).err
    assert (Run("short").config.dropout, Run("long").config.dropout, Run("long").config.d_model) == (0, 0.1, 32)


def test_an_ensemble_needs_one_vocabulary_and_no_more(cli, run, lines):
    cli("train", "--out", "other", "--steps", 30, *SAMPLE)  # narrower, and barely trained
    assert lines(run, run) == lines(run) != lines("other")
    assert lines(run, "other") == lines("other", run) == Translator.load([run, "other"]).translate(SOURCES)
    alone, weak, together = (
        [float(line.split()[0]) for line in cli("score", *runs, "--test", "in.en", "ref.de").out.splitlines()]
        for runs in ([run], ["other"], [run, "other"])
    )
    assert sum(weak) < sum(together) < sum(alone)
    cli("train", "--out", "small", "--steps", 1, *SAMPLE, "vocab_size=400")
    assert "another vocabulary" in cli("translate", run, "small", "--input", "in.en", status=1).err


def test_sampling_depends_on_the_seed_and_not_on_how_the_input_arrives(cli, run, lines, two_threads):
    hot = ["--temperature", 2, "--top-k", 10, "--top-p", 0.99]
    drawn = lines(run, *hot)
    assert drawn == lines(run, *hot, "--batch-size", 2) != lines(run, *hot, "--seed", 2)
    assert drawn == Translator.load(run).translate(SOURCES, sampling=Sampling(temperature=2, top_k=10, top_p=0.99))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "translate", run, *map(str, hot)], **pipes) as child:
        for source, expected in zip(SOURCES[:5], drawn, strict=False):
            print(source, file=child.stdin, flush=True)
            assert child.stdout.readline() == expected + "\n"
    assert {len(json.loads(line)["translations"]) for line in lines(run, "--sample", "--n-best", 7)} == {7}
    assert "add --sample" in cli("translate", run, "--seed", 2, "--input", "in.en", status=1).err


def test_consensus_beats_one_sample(cli, run):
    one, many = (
        cli("evaluate", run, "--data", "sample", "--json", "--sample", *more).json() for more in ([], ["--mbr", 16])
    )
    assert many["chrf"] > one["chrf"] + 5


def test_prefixes_go_line_by_line(cli, run, lines):
    assert all(line.startswith("Kein Koch") for line in lines(run, "--prefix", "Kein Koch"))
    prefixes = ["", "Oh, ein"] * 15
    write_lines("starts", prefixes)
    found = lines(run, "--prefixes", "starts")
    assert found[::2] == lines(run)[::2] and all(line.startswith("Oh, ein") for line in found[1::2])
    for wrong, word in (prefixes[1:], "fewer"), ([*prefixes, "Ein"], "more"):
        write_lines("starts", wrong)
        result = cli("translate", run, "--input", "in.en", "--prefixes", "starts", "--output", "out", status=1)
        assert f"starts has {word} lines" in result.err and not Path("out").exists()


def test_score_agrees_with_the_search_and_keeps_line_n(cli, run, lines):
    best = [json.loads(line)["translations"][0] for line in lines(run, "--n-best", 1)]
    write_lines("hyp.de", [best[0]["text"], "ein " * 2000, *(each["text"] for each in best[2:])])
    result = cli("score", run, "--test", "in.en", "hyp.de", "--json", status=1)
    first, blank, *others = result.out.splitlines()
    assert not blank and len(others) == 28 and "Pair 2" in result.err
    scored = json.loads(first)
    assert "".join(scored["tokens"]) == f" {best[0]['text']}</s>"
    assert math.fsum(scored["token_log_p"]) == pytest.approx(scored["log_p"])
    penalty = ((5 + len(scored["tokens"])) / 6) ** Run(run).config.alpha
    assert scored["log_p"] / penalty == pytest.approx(best[0]["score"], abs=1e-4)


def test_compare_takes_runs_and_files(cli, run, lines):
    write_lines("same.de", lines(run, "--no-split"))
    write_lines("bad.de", REFERENCES[::-1])
    found = cli("compare", run, "same.de", "bad.de", run, "--test", "in.en", "ref.de", "--json").json()
    assert [row["bleu_p"] for row in found["systems"]] == [None, 1, pytest.approx(0.001, abs=1e-4), 1]
    assert found["systems"][0]["bleu"] == cli("evaluate", run, "--test", "in.en", "ref.de", "--json").json()["bleu"]
    assert len(found["sentences"]) == 5
    assert "within noise" in cli("compare", "same.de", "same.de", "--ref", "ref.de", "--tgt", "de").out
    write_lines("short.de", REFERENCES[1:])
    assert "short.de has 29" in cli("compare", "same.de", "short.de", "--ref", "ref.de", "--tgt", "de", status=1).err


def test_scores_stay_beside_the_rows_of_a_table(cli, run):
    write_lines("pairs.tsv", ["A dog.\tEin Hund.", "", "\t", "A cook sings.\tEin Koch singt."])
    write_lines("a.en", ["A dog.", "", "", "A cook sings."])
    write_lines("a.de", ["Ein Hund.", "", "", "Ein Koch singt."])
    assert cli("score", run, "--test", "pairs.tsv").out == cli("score", run, "--test", "a.en", "a.de").out


def test_a_sweep_says_when_it_cannot_compare(cli, corpus):
    Path("plan.toml").write_text("[variants]\nshort = {steps = 1}\nlong = {steps = 9}")
    told = cli("sweep", "plan.toml", *corpus, *TINY, "--steps", 2, "--out", "a").err
    assert "these variants too: short; long" in told and "short and long have the same settings" in told
    assert "no other" in cli("sweep", *corpus, "--grid", "steps=1,2", "--steps", 3, "--out", "b", status=1).err
    assert "every run" in cli("sweep", *corpus, *TINY, "lr=1e30", "--steps", 40, "--out", "c", status=1).err


def test_a_sweep_resumes_and_is_shared(cli, corpus):
    Path("plan.toml").write_text("seeds = [1, 2]\nsettings = {steps = 60}\n[variants]\nplain = {}\nwide = {d_ff = 96}")
    args = ["sweep", "plan.toml", *corpus, *TINY, "log_every=1", "--json", "--out"]
    unbroken = cli(*args, "unbroken").json()

    with subprocess.Popen([*COMMAND, *args, "broken"]) as child:
        wait_until(child, Path("broken/wide/seed-1/metrics.jsonl").exists)
        child.send_signal(signal.SIGSTOP)  # in mid-run, holding its lock
        finished = snapshot("broken/plain/seed-1")
        with subprocess.Popen([*COMMAND, *args, "broken"], stdout=subprocess.DEVNULL) as helper:
            try:
                wait_until(helper, Path("broken/wide/seed-2/last.safetensors").exists)
            finally:
                child.kill()
    assert helper.returncode == 0 and snapshot("broken/plain/seed-1") == finished
    rows = list(csv.DictReader(Path("broken/table.csv").read_text().splitlines()))
    for key in "perplexity", "perplexity sd", "valid BLEU", "parameters":
        assert [float(row[key]) for row in rows] == [row[key] for row in unbroken]
    assert "±" in Path("broken/table.md").read_text(encoding="utf-8") and Path("broken/curves.png").stat().st_size


def test_tensorboard_holds_the_records(cli, corpus, monkeypatch):
    args = ["train", *corpus, "--out", "run", *TINY, "log_every=2"]
    cli(*args, "--steps", 4)
    cli(*args, "tensorboard=true", "--steps", 8)
    events = EventAccumulator("run/tensorboard").Reload()
    for kind, key in ("train", "loss"), ("valid", "bleu"):
        records = Run("run").records(kind)
        assert [event.step for event in events.Scalars(f"{kind}/{key}")] == [record["step"] for record in records]
        assert [e.value for e in events.Scalars(f"{kind}/{key}")] == pytest.approx([r[key] for r in records])
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    assert "pip install tensorboard" in cli(*args, "tensorboard=true", "--steps", 9, status=1).err


def test_one_script_is_learnt_read_and_scored(cli):
    traditional = OpenCC("s2t").convert
    for split, count in ("train", 1500), ("test", 40):
        pairs = sample_pairs(split, tgt="zh")[:count]
        write_lines(f"{split}.tsv", (f"{en}\t{traditional(zh) if i % 2 else zh}" for i, (en, zh) in enumerate(pairs)))
    settings = [*TINY, "d_model=64", "batch_tokens=512", "script=traditional", "both_directions=1"]
    cli("train", "--train", "train.tsv", "--src", "en", "--tgt", "zh", "--out", "run", "--steps", 400, *settings)
    english, simplified = zip(*pairs, strict=True)
    written = "".join(Translator.load("run").translate(english))
    assert written == traditional(written) != OpenCC("t2s").convert(written)
    assert cli("evaluate", "run", "--test", "test.tsv", "--json").json()["bleu"] > 85
    back = Translator.load("run", reverse=True)
    assert back.translate(simplified) == back.translate(map(traditional, simplified))
    write_lines("ref.zh", [*simplified, ""])  # the other script, and a spare line
    assert cli("compare", "run", "ref.zh", "--test", "test.tsv", "--json").json()["systems"][1]["bleu"] > 99.9
    cli("train", "--train", "test.tsv", "--src", "en", "--tgt", "zh", "--out", "mixed", "--steps", 1, *TINY)
    assert "script" in cli("compare", "run", "mixed", "--test", "test.tsv", status=1).err
    assert "for Chinese" in cli("train", "--data", "sample", "--out", "no", "--set", "script=simplified", status=1).err
