"""A model or a loss of one's own trains, resumes and translates, and is imported only on request."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import SOURCES, TINY, process
from transformer.beam import length_penalty
from transformer.data import Pairs
from transformer.run import Run
from transformer.run.own import resolve
from transformer.run.weights import read_tensors
from transformer.translate import Translator

IDEAS = """
import random
from pathlib import Path
import torch, torch.nn.functional as F
from torch import nn
from transformer.model import Transformer

Path("imported").touch()

class Gained(Transformer):
    def __init__(self, c, *sizes):
        super().__init__(c, *sizes)
        self.gain = nn.Parameter(torch.zeros(c.d_model))
    def decode(self, *args):
        return F.dropout(super().decode(*args), 0.1, self.training) * (1 + self.gain)

class Wraps(Transformer):
    def __init__(self, *args):
        super().__init__(*args)
        self.encoder[0].feed_forward = nn.Sequential(self.encoder[0].feed_forward)

class Forgets(Gained):
    def __init__(self, *args):
        super().__init__(*args)
        self.noise = torch.randn(32)
    def decode(self, *args):
        return super().decode(*args) + self.noise

class Skips(Transformer):
    def decode(self, *args):
        return super().decode(*args) * (random.random() < 2 if self.training else 1)

class Convolves(Transformer):
    def __init__(self, c, *sizes):
        super().__init__(c, *sizes)
        self.mix = nn.Conv1d(c.d_model, c.d_model, 2)
    def decode(self, *args):
        return self.mix(F.pad(super().decode(*args).mT, (1, 0))).mT

class Recurrent(nn.Module):
    def __init__(self, c, src_size, tgt_size):
        super().__init__()
        self.read, self.write = nn.EmbeddingBag(src_size, 48, mode="sum", padding_idx=0), nn.Embedding(tgt_size, 48)
        self.norm, self.gru, self.out = nn.BatchNorm1d(48), nn.GRU(48, 48, batch_first=True), nn.Linear(48, tgt_size)
    def forward(self, src, tgt_in):
        return self.out(self.gru(self.write(tgt_in) + self.norm(self.read(src))[:, None])[0])

class Peeks(Recurrent):
    def forward(self, src, tgt_in):
        return self.out(self.write(tgt_in).mean(1, keepdim=True) + self.write(tgt_in))

def sharp(scores, target):
    return F.cross_entropy(2 * scores, target, reduction="none")

def averaged(scores, target):
    return F.cross_entropy(scores, target)
"""
TRAIN = ["train", "--device", "cpu", *TINY, "precision=fp32"]


@pytest.fixture
def train(cli, corpus):
    Path("ideas.py").write_text(IDEAS)
    return lambda out, *more, steps=4, status=0: cli(
        *TRAIN, *more, *corpus, "--steps", steps, "--out", out, status=status
    )


def digest(cli, run):
    return cli("info", run, "--json").json()["weights_sha256"]


@pytest.mark.parametrize(("name", "on_the_engine"), [("Gained", True), ("Convolves", False), ("Recurrent", False)])
def test_a_model_trains_resumes_and_translates(cli, train, name, on_the_engine):
    own = ["schedule=constant", "ema=0.5", "--model", f"ideas.py:{name}", "--loss", "ideas.py:sharp"]
    told = train("whole", *own).err
    assert ("plain torch" not in told) == on_the_engine and "mask" not in told
    train("halves", *own, steps=2)
    early = read_tensors(Path("halves/last.safetensors"))
    train("halves", *own)
    assert digest(cli, "whole") == digest(cli, "halves")
    moved = {
        key for key, tensor in read_tensors(Path("halves/last.safetensors")).items() if not tensor.equal(early[key])
    }
    assert {"gain", "mix.weight", "module.norm.running_mean"} & moved

    # The search's scores are those of one pass over the whole translation.
    translator = Translator.load("whole", model=f"ideas.py:{name}")
    source = translator.vocab.source(SOURCES[0])
    ((found,),) = translator.search([source], beam=3)
    batch = Pairs.of([(source, found.ids)]).batch(np.arange(1))
    log_p = translator.model(batch.src, batch.tgt_in).log_softmax(-1).gather(2, batch.tgt[..., None]).sum().item()
    assert found.score == pytest.approx(log_p / length_penalty(len(found.ids) + 1, translator.config.alpha), abs=1e-3)

    cli("average", "whole", *own[2:4])
    cli("plot", "whole", *own[2:4])
    cli("export", "whole", "--format", "model", "--out", "shared", *own[2:4])
    assert cli("evaluate", "shared", "--test", "a.en", "a.de", "--json", *own[2:4]).json()["sentences"] == 100


def test_loading_imports_nothing(train):
    train("run", "--model", "ideas.py:Gained")
    Path("imported").unlink()
    result = process("translate", "run", stdin="A dog.")
    assert result.status == 1 and "--model FILE.py:Gained" in result.err
    assert process("info", "run", "--json").json()["model"] == "ideas:Gained" and not Path("imported").exists()


def test_a_run_goes_on_only_with_its_own_code(cli, train):
    own = ["--model", "ideas.py:Gained", "--loss", "ideas.py:sharp"]
    train("run", *own)
    assert "loss=ideas:sharp (now none)" in train("run", *own[:2], steps=6, status=1).err
    assert "model=ideas:Gained (now none)" in train("run", *own[2:], steps=6, status=1).err
    assert "--model" in train("tuned", "--init", "run", status=1).err
    for edit, message in [
        (("2 * scores", "3 * scores"), "another ideas:sharp"),
        (("0.1, self", "0.2, self"), "another ideas:Gained"),
        (("zeros(c", "ones(c"), "another ideas:Gained"),
        (("1 + self", "2 + self"), "other code"),
    ]:
        Path("ideas.py").write_text(IDEAS.replace(*edit))
        assert message in train("run", *own, status=1).err


def test_a_model_can_start_from_the_baseline(cli, train):
    train("plain")
    train("wrapped", "--init", "plain", "--model", "ideas.py:Wraps")
    train("tuned", "--init", "plain", "--model", "ideas.py:Gained")
    assert Run("tuned").records("valid")[0]["perplexity"] == pytest.approx(
        Run("plain").records("valid")[-1]["perplexity"], rel=1e-3
    )
    assert "tuned" in cli("compare", "plain", "tuned", "--model", "ideas.py:Gained", "--test", "a.en", "a.de").out
    assert "without one" in cli("translate", "plain", "--model", "ideas.py:Gained", status=1).err


def test_mistakes_are_named(train):
    assert "for each token" in train("mean", "--loss", "ideas.py:averaged", status=1).err and not Path("mean").exists()
    assert "register_buffer" in train("noisy", "--model", "ideas.py:Forgets", status=1).err
    assert "cannot be the model" in train("swapped", "--model", "ideas.py:sharp", status=1).err
    assert "later target tokens" in train("peeks", "--model", "ideas.py:Peeks").err
    assert "draws lots" in train("skips", "--model", "ideas.py:Skips").err


def test_a_sweep_tells_ideas_apart_and_a_plan_imports_none(cli, corpus, train):
    command = ["sweep", "--steps", 3, *corpus, *TINY, "--out", "sweep"]
    Path("plan.json").write_text(json.dumps({"variants": {"a": {"model": "ideas.py:Gained"}}}))
    assert "runs no code" in cli(command[0], "plan.json", *command[1:], status=1).err and not Path("imported").exists()
    rows = cli(*command, "--grid", "model=none,ideas.py:Gained", "loss=none,ideas.py:sharp", "--json").json()
    assert len({row["perplexity"] for row in rows}) == 4
    assert Run("sweep/model=Gained,loss=sharp/seed-1", resolve("ideas.py:Gained")).load()[0].gain.any()
