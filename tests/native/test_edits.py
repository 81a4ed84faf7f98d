"""An edit to the chapters takes effect, whichever back end would have run, and a run notices another network."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.helpers import SOURCES, TINY, check_step, random_model
from transformer import model as network
from transformer import train as chapter
from transformer.config import Config
from transformer.data import BOS, Batch
from transformer.experiment.gradients import fastest_gradients
from transformer.experiment.optim import make_optimizers
from transformer.hardware import functional
from transformer.native.training import NativeGradients
from transformer.run import Run
from transformer.run.probe import probe
from transformer.translate import Translator
from transformer.translate.backend import Backend

attention, embed, build = network.attention, network.Embedding.forward, network.FeedForward.__init__
disagreement, loss, heads = chapter.disagreement, chapter.smoothed_loss, network.Heads.forward


def far(q, k):
    return network.as_mask(torch.ones(q.shape[-2], k.shape[-2]).triu(60))


def with_activation(kind):
    def initialise(self, c):
        build(self, c)
        self.activation = kind()

    return initialise


SILU = network.FeedForward, "__init__", with_activation(nn.SiLU)
OF_THE_NETWORK = {
    "no square root": (network, "attention", lambda q, *rest: attention(q * q.shape[-1] ** 0.5, *rest)),
    "softmax": (network, "softmax", lambda scores: (scores / 3).softmax(-1)),
    "the embedding's scale": (network.Embedding, "forward", lambda *args: 0.2 * embed(*args)),
    "Softplus": (network.FeedForward, "__init__", with_activation(nn.Softplus)),
}
SUBTLE = {  # they show only in long sentences, or in sharp attention
    "a window": (network, "attention", lambda q, k, v, mask, *rest: attention(q, k, v, mask + far(q, k), *rest)),
    "a soft cap": (network, "softmax", lambda x: torch.where(x < -1e8, x, 50 * (x / 50).tanh()).softmax(-1)),
}
OF_TRAINING = {
    "dropout in the heads": (network.Heads, "forward", lambda s, *args: F.dropout(heads(s, *args), 0.3, s.training)),
    "tgt_in": (Batch, "tgt_in", property(lambda self: torch.full_like(self.tgt, BOS))),
    "the loss": (chapter, "smoothed_loss", lambda hidden, output, target, _: loss(hidden, output, target, 0.5)),
    "R-Drop": (chapter, "disagreement", lambda *args: 9 * disagreement(*args)),
    "dropout": (functional, "dropout", lambda x, p, training: F.dropout(x, p, training) * (1 - p * training)),
}
TRAIN = ["train", "--steps", 3, "--device", "cpu", *TINY, "precision=fp32", "rdrop=1"]


@pytest.mark.parametrize("name", [*OF_THE_NETWORK, *OF_TRAINING])
def test_an_edit_changes_the_weights(cli, corpus, monkeypatch, name):
    def digest(out, *settings):
        told = cli(*TRAIN, *settings, *corpus, "--out", out).err
        return cli("info", out, "--json").json()["weights_sha256"], "plain torch" in told

    written, _ = digest("written", "compile=false")
    monkeypatch.setattr(*(OF_THE_NETWORK | OF_TRAINING)[name])
    edited, _ = digest("torch", "compile=false")
    assert digest("default") == (edited, True) and edited != written


@pytest.mark.parametrize("name", list(OF_THE_NETWORK)[:3])
def test_an_edit_changes_the_translations(run, monkeypatch, capsys, name):
    model, vocab = Run(run).load()
    written = Translator(model, vocab, Run(run).config).n_best(SOURCES, 4)
    assert not capsys.readouterr().err
    monkeypatch.setattr(*OF_THE_NETWORK[name])
    edited = Translator(model, vocab, Run(run).config, quiet=True).n_best(SOURCES, 4)
    assert [t.text for best in written for t in best] != [t.text for best in edited for t in best]
    assert capsys.readouterr().err.count("plain torch") == 1


@pytest.mark.parametrize("name", SUBTLE)
def test_an_edit_that_the_short_probe_cannot_show_is_left_to_torch(monkeypatch, name):
    monkeypatch.setattr(*SUBTLE[name])
    assert (
        not Backend(random_model()).program and fastest_gradients(random_model(), Config(), True) is chapter.accumulate
    )


def test_a_window_that_the_cache_would_lose_is_kept(capsys):
    class Windowed(network.Heads):
        def forward(self, q, k, v, mask, record):
            return super().forward(q, k, v, mask + network.as_mask(torch.ones(q.shape[1], k.shape[1]).tril(-9)), record)

    model = random_model()
    model.decoder[0].self_attention.heads = Windowed(model.config)
    check_step(Backend(model).plan(np.array([9]), 3, None)[0], model)
    assert "without a cache" in capsys.readouterr().err


@pytest.mark.parametrize("how", ["a hook", "no_grad"])
def test_weights_that_torch_leaves_alone_stay(how):
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.branch, self.gain = nn.Linear(80, 80), nn.Parameter(torch.zeros(80))

        def forward(self, x):
            with torch.set_grad_enabled(how == "a hook" and torch.is_grad_enabled()):
                self.kept = self.branch(x)
            return x + self.kept * self.gain

    model, c = random_model(), Config(lr=0.01)
    model.encoder[0].feed_forward.activation = gated = Gated()
    if how == "a hook":
        gated.branch.weight.register_hook(torch.zeros_like)
    model(*probe(model))  # which leaves a result in it
    before, gradients, optimizers = (
        gated.branch.weight.clone(),
        fastest_gradients(model, c, True),
        make_optimizers(model, c),
    )
    for _ in range(3):
        chapter.update(model, optimizers, [probe(model)], c, 1.0, gradients)
    assert gated.branch.weight.equal(before) and gated.gain.any() and Backend(model).model is not model


def test_an_edit_within_the_table_takes_effect_on_the_engine(cli, corpus, monkeypatch):
    def outcome(out, *settings):
        assert "plain torch" not in cli(*TRAIN, *settings, *corpus, "--out", out).err
        scores = cli("score", out, "--test", "a.en", "a.de")
        assert not scores.err
        return cli("info", out, "--json").json()["weights_sha256"], scores.out

    relu, silu = outcome("relu"), outcome("setting", "activation=silu")
    monkeypatch.setattr(*SILU)
    assert outcome("edit") == silu and silu[0] != relu[0] and silu[1] != relu[1]


def test_a_run_is_not_opened_as_another_network(cli, corpus, monkeypatch):
    cli(*TRAIN, *corpus, "--out", "relu")
    cli("export", "relu", "--format", "model", "--out", "shared")
    cli("average", "relu")
    with monkeypatch.context() as edit:
        edit.setattr(*SILU)
        cli(*TRAIN, *corpus, "--out", "silu")
        assert "CTranslate2" in cli("export", "silu", "--format", "ctranslate2", "--out", "ct2", status=1).err
        for command in [
            [*TRAIN, *corpus, "--out", "relu"],
            [*TRAIN, *corpus, "--out", "relu", "--steps", 5],
            ["translate", "shared", "--input", "a.en"],
            ["translate", "relu", "--input", "a.en", "--weights", "average"],
        ]:
            assert "other code" in cli(*command, status=1).err
    assert "other code" in cli("evaluate", "silu", "--test", "a.en", "a.de", status=1).err


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_frozen_and_unused_weights_stay_as_they_are(compile, optimizer):
    model, c = random_model().train(), Config(optimizer=optimizer, weight_decay=0.1, clip_norm=1, lr=0.01)
    model.encoder[0].requires_grad_(False)
    model.decoder[0].unused = nn.Linear(32, 32)
    before = {name: p.clone() for name, p in model.named_parameters()}
    gradients = fastest_gradients(model, c, compile)
    assert isinstance(gradients, NativeGradients) == compile
    chapter.update(model, make_optimizers(model, c), [probe(model)], c, 1.0, gradients)
    still = {name for name, p in model.named_parameters() if p.ndim == 2 and p.equal(before[name])}
    assert still == {name for name, p in before.items() if p.ndim == 2 and ("encoder.0" in name or "unused" in name)}


def test_a_layer_in_forward_alone_is_refused(cli, corpus, monkeypatch):
    forward = network.Transformer.forward
    monkeypatch.setattr(network.Transformer, "forward", lambda *args: forward(*args).tanh())
    assert "make the edit in those" in cli(*TRAIN, *corpus, "--out", "run", status=1).err


def test_weights_that_are_edited_between_translations_count(run):
    translator = Translator.load(run)
    before = translator.translate(SOURCES)
    translator.model.decoder[0].cross_attention.out.weight.zero_()
    assert len(set(translator.translate(SOURCES))) == 1 < len(set(before))
