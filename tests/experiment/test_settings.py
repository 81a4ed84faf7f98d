"""Settings beyond the paper, through the command line."""

import sys

import pytest
from opencc import OpenCC
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import TINY, write_lines
from transformer.datasets.sample import sample_pairs
from transformer.run import Run
from transformer.translate import Translator

SAMPLE = ["--data", "sample", *TINY]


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
    traditional = OpenCC("s2tw").convert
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
