"""`transformer export --format huggingface`, for the models that we train from the start."""

from pathlib import Path

import pytest
import torch
import transformers as hf

from tests.helpers import SOURCES, TINY
from tests.pretrained.stand_ins import Original
from transformer import model as network
from transformer.translate import Translator

EXPORT = ["--format", "huggingface", "--out", "exported"]


def share_alike(run, lines):
    translator = Translator.load(run)
    loaded = (auto.from_pretrained("exported") for auto in (hf.AutoModelForSeq2SeqLM, hf.AutoTokenizer))
    theirs = Original(*loaded).greedy(lines, translator.config.extra_length)
    ours = translator.translate(lines, beam=1, split=False)
    assert len(set(ours)) > 10
    return sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(lines)


@pytest.mark.parametrize(
    "settings",
    [["norm=post"], ["tied=false", "output_bias=true", "activation=silu"], ["own_output=true", "positions=marian"]],
)
def test_transformers_translates_as_we_do(cli, settings):
    cli("train", "--data", "sample", "--out", "run", "--steps", 150, *TINY, *settings)
    cli("export", "run", *EXPORT, "--data", "sample")
    assert share_alike("run", SOURCES) == 1
    assert "for transformers alone" in cli("info", "exported", status=1).err
    card = Path("exported/README.md").read_text(encoding="utf-8")
    assert "AutoModelForSeq2SeqLM" in card and "sacreBLEU" in card and str(Path.cwd()) not in card


def test_it_agrees_on_real_sentences(cli, corpora):
    folder = corpora("tatoeba/en-zh")
    files = ["--train", folder / "valid.tsv", "--src", "zh", "--tgt", "en", "--columns", "2,1"]
    cli("train", *files, "--out", "run", "--steps", 200, *TINY, "script=mixed")
    cli("export", "run", *EXPORT)
    lines = [line.split("\t")[1] for line in (folder / "train.tsv").read_text("utf-8").splitlines()[::10][:1000]]
    assert share_alike("run", lines) >= 0.99


def test_what_the_format_cannot_hold_is_refused_by_name(cli, corpus, run, monkeypatch):
    cli("train", *corpus, "--out", "rotary", "--steps", 1, *TINY, "positions=rotary", "norm_kind=rms")
    assert "norm_kind=rms, positions=rotary" in cli("export", "rotary", *EXPORT, status=1).err
    monkeypatch.setattr(network.FeedForward, "forward", lambda self, x: self.down(torch.tanh(self.up(x))))
    cli("train", *corpus, "--out", "edited", "--steps", 1, *TINY)
    assert "other scores" in cli("export", "edited", *EXPORT, status=1).err and not Path("exported").exists()
