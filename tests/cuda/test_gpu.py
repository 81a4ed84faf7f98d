"""Training and translation on a CUDA GPU, against the CPU."""

import copy

import numpy as np
import pytest
import torch

from tests.helpers import TINY, check_step
from transformer.config import Sampling
from transformer.cuda.decoding import StaticStep
from transformer.cuda.training import GraphGradients
from transformer.data import Pairs, epoch_batches
from transformer.datasets.sample import sample_pairs
from transformer.experiment import train
from transformer.experiment.optim import make_optimizers
from transformer.likelihood import likelihoods
from transformer.model import Transformer
from transformer.presets import preset
from transformer.run import Run
from transformer.train import Objective, accumulate, update
from transformer.translate import Translator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_the_gpu_translates_as_the_cpu_does(run):
    sources = [src for src, _ in sample_pairs("test")]
    on_gpu, on_cpu = (Translator.load(run, device=device).translate(sources) for device in ("cuda", "cpu"))
    assert on_gpu == on_cpu


def test_the_gpu_steers_and_scores_as_the_cpu_does(run):
    pairs = sample_pairs("test")[:40]
    sources, (gpu, cpu) = [src for src, _ in pairs], (Translator.load([run, run], device=d) for d in ("cuda", "cpu"))
    for how in {}, {"prefixes": ["Kein"] * 40}, {"sampling": Sampling(top_k=5, top_p=0.95), "mbr": 4}:
        assert (
            sum(a != b for a, b in zip(gpu.translate(sources, **how), cpu.translate(sources, **how), strict=True)) <= 1
        )
    ours, theirs = ([each.log_p for each in likelihoods(translator, pairs)] for translator in (gpu, cpu))
    assert ours == pytest.approx(theirs, abs=1e-2)


def test_the_gpu_learns_with_every_addition(cli):
    additions = ["d_model=64", "rdrop=3", "ema=0.9", "bpe_dropout=0.02", "both_directions=0.2"]
    cli("train", "--data", "sample", "--out", "run", "--device", "cuda", "--steps", 600, *TINY, *additions)
    assert cli("evaluate", "run", "--data", "sample", "--json").json()["bleu"] > 60


def test_a_run_moves_between_devices_and_follows_the_cpu(cli, corpus):
    command = ["train", "--preset", "en-zh", *corpus, *TINY, "precision=fp32", "log_every=1"]
    command += ["dropout=0", "ff_dropout=0", "attention_dropout=0"]
    cli(*command, "--out", "cpu", "--device", "cpu", "--steps", 12)
    for steps, device in [(4, "cuda"), (8, "cpu"), (12, "cuda")]:
        cli(*command, "--out", "mixed", "--device", device, "--steps", steps)
    mixed, cpu = ([record["loss"] for record in Run(name).records("train")] for name in ("mixed", "cpu"))
    assert mixed == pytest.approx(cpu, rel=0.01)


@pytest.fixture
def small():
    "Settings, a model on the CPU, and micro-batches of many shapes."
    torch.manual_seed(0)
    config, rng = preset("quick", encoder_layers=1, decoder_layers=1, dropout=0), np.random.default_rng(0)
    pairs = Pairs.of([(rng.integers(4, 90, n), rng.integers(4, 90, n + 2)) for n in rng.integers(1, 40, 200)])
    return config, Transformer(config, 90, 90), [pairs.batch(rows) for rows in epoch_batches(pairs, 600)]


def test_a_replayed_step_answers_as_the_whole_model(small):
    check_step(StaticStep, small[1].cuda().eval(), tolerance=1e-3)


@pytest.mark.parametrize(
    ("backend", "dtype", "error"),
    [(None, torch.float32, 1e-3), (None, torch.bfloat16, 0.05), ("inductor", torch.bfloat16, 0.05)],
)
def test_graphs_give_the_gradients_of_the_cpu(small, backend, dtype, error):
    _, model, batches = small
    twin = copy.deepcopy(model).cuda()
    graphs, loss = GraphGradients(twin, backend), accumulate(model, batches, Objective(4000)).item()
    expected = torch.cat([p.grad.flatten() for p in model.parameters()])
    for _ in ("recorded", "replayed"):
        assert graphs(twin, batches, Objective(4000, dtype=dtype)).item() == pytest.approx(loss, rel=error)
        found = torch.cat([p.grad.flatten() for p in twin.parameters()]).cpu()
        assert (found - expected).norm() < error * expected.norm()


def test_an_update_never_waits_for_the_gpu(small):
    config, model, batches = small
    optimizers = make_optimizers(model.cuda(), config := config.replace(optimizer="adam"))
    graphs = GraphGradients(model)
    first = update(model, optimizers, batches, config, 0.1, graphs).item()
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = update(model, optimizers, batches, config, 0.1, graphs)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert second.item() < first


@pytest.mark.parametrize(
    "settings",
    [
        "positions=rotary norm_kind=rms gated=true activation=silu unit_embeddings=true",
        "positions=relative bias=false activation=gelu_tanh scale_scores=false scale_embeddings=false",
    ],
)
def test_the_later_layers_learn_in_graphs(cli, settings):
    told = cli(
        "train",
        "--data",
        "sample",
        "--out",
        "run",
        "--device",
        "cuda",
        "--steps",
        400,
        *TINY,
        "d_model=64",
        *settings.split(),
    )
    scores = cli("evaluate", "run", "--data", "sample", "--device", "cuda", "--json")
    assert scores.json()["bleu"] > 50 and "slower" not in told.err + scores.err


def test_a_model_that_no_graph_can_replay_runs_without(tmp_path, capsys):
    class Branches(Transformer):
        def decode(self, *args):
            x = super().decode(*args)
            return x if x.isfinite().all() else -x

    config = preset("quick", d_model=32, steps=5, device="cuda", auto=None)
    run = train(config, tmp_path / "run", data="sample", model=Branches)
    assert Translator.load(run, device="cuda").translate(["A dog."]) == Translator.load(run, device="cpu").translate(
        ["A dog."]
    )
    assert "Training with plain torch" in (told := capsys.readouterr().err) and "without CUDA graphs" in told
