"""Every entry in the table of ops gives torch's scores and autograd's gradients, and stays within its memory."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.testing import assert_close

from tests.helpers import check_step, random_model
from transformer.data import Pairs
from transformer.model import Embedding, Heads
from transformer.modern.positions import DistanceBias, Rotary
from transformer.native import memory, ops
from transformer.native.decoding import NativeStep
from transformer.native.recorder import Program
from transformer.native.training import NativeGradients
from transformer.train import Objective, accumulate

WIDTH = 21
SETTINGS = {  # that bring a whole module into play
    Embedding: {"positions": "learned", "unit_embeddings": True},
    Heads: {"d_k": 3, "d_v": 21, "heads": 3, "scale_scores": False},
    Rotary: {"positions": "rotary", "d_k": 40},
    DistanceBias: {"positions": "relative", "distance_buckets": 8, "max_distance": 9},
}
CALLS = {  # by name, for a function `f` that takes more than `x`; `w` is a learnt matrix
    "linear": lambda f, x, w: f(f(x, w, w[0]), w[:, :1] @ w[:1]),
    "layer_norm": lambda f, x, w: f(x, [WIDTH], w[0], w[1], 0.5) + f(x, [WIDTH]),
    "rms_norm": lambda f, x, w: f(x, [WIDTH], 1 + w[0], 0.5) + f(x, [WIDTH]),
    "add": lambda f, x, w: w[1] + f(f(f(x, x.tanh()), w[0]), 2),
    "sub": lambda f, x, w: w[1] - (1 - f(f(f(x, x.tanh()), w[0]), 2)),
    "mul": lambda f, x, w: w[1] * f(f(f(x, x.tanh()), w[0, 0]), 20),
    "div": lambda f, x, w: f(f(x, 2 + w[0]), 3),
    "to": lambda f, x, w: f(x, torch.float32),
    "pow": lambda f, x, w: f(x, 2),
    "gelu": lambda f, x, w: f(x) - 3 * f(-x, approximate="tanh"),
    "dropout": lambda f, x, w: f(x, 0.5, training=False),  # 18_training.ipynb has it switched on
}


class Calls(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call, self.w = call, nn.Parameter(0.3 * torch.randn(WIDTH, WIDTH))

    def forward(self, x):
        return self.call(x, self.w)


def model_with(call, **settings):
    model = random_model(d_ff=WIDTH, dropout=0, **settings)
    for layer in model.encoder[0], model.decoder[1]:
        layer.feed_forward.activation = Calls(call)
    return model


def batch_of(*lengths, size=30):
    rng = np.random.default_rng(0)
    pairs = Pairs.of([[rng.integers(4, size, n) for n in pair] for pair in lengths])
    return pairs.batch(np.arange(len(lengths)))


def assert_trains_as_torch(model, batch, objective):
    def outcome(how):
        model.zero_grad()
        return how(model, [batch], objective), {name: p.grad for name, p in model.named_parameters()}

    engine = NativeGradients(model, torch.float32, 2)
    for _ in "as recorded", "and after the weights have moved":
        assert_close(outcome(engine), outcome(accumulate), atol=2e-5, rtol=1e-3)
        for p in model.parameters():
            p.data += 0.02 * torch.randn_like(p)


def test_every_example_is_of_an_op():
    assert {*CALLS} <= {entry.__name__ for entry in ops.OPS} and {*SETTINGS} <= {*ops.OPS}


@pytest.mark.parametrize(
    "entry", ops.OPS, ids=lambda entry: f"{getattr(entry, '__module__', 'Tensor')}.{entry.__name__}"
)
def test_an_op_is_its_counterpart(entry, monkeypatch):
    used, note = [], ops.OPS[entry]
    monkeypatch.setitem(ops.OPS, entry, lambda *args, **kwargs: used.append(1) or note(*args, **kwargs))
    is_method = getattr(Tensor, entry.__name__, None) is entry
    function = (lambda x, *args: getattr(x, entry.__name__)(*args)) if is_method else entry
    call = CALLS.get(entry.__name__, lambda f, x, w: x if entry in SETTINGS else f(x))
    model = model_with(partial(call, function), **SETTINGS.get(entry, {}))
    check_step(partial(NativeStep, Program(model, "fp32")), model, 2e-4, length=6)
    assert_trains_as_torch(model, batch_of((40, 35), (1, 17), (15, 1), (3, 3)), Objective(60))
    assert used


@pytest.mark.parametrize("rdrop", [0, 3])
def test_a_loss_of_ones_own_runs_between_the_passes(rdrop):
    def loss(scores, target):
        return F.cross_entropy(scores, target, reduction="none").sqrt() + scores.logsumexp(-1).square()

    assert_trains_as_torch(random_model(dropout=0), batch_of((9, 5), (3, 12)), Objective(19, rdrop=rdrop, loss=loss))


@pytest.mark.parametrize(
    ("value", "slope", "reason"),
    [
        (lambda x: x / (1 + torch.abs(x)), lambda x: 1 / (1 + torch.abs(x)), "not the one"),
        (lambda x: torch.where(x > 0, x, torch.exp(x) - 1), lambda x: x > 0, "slope for `elu`"),
        (
            lambda x: torch.where(x > 0, x, torch.expm1(x)),
            lambda x: torch.exp(x - torch.relu(x)),
            "`expm1`, which the engine cannot compile",
        ),
    ],
    ids=["value", "slope", "function"],
)
def test_a_faulty_formula_is_named(monkeypatch, value, slope, reason):
    monkeypatch.setitem(ops.OPS, F.elu, None)
    ops.elementwise(F.elu, value=value, slope=slope)
    with pytest.raises(NotImplementedError, match=reason):
        NativeGradients(model_with(lambda x, _: F.elu(x)), torch.float32, 1)


@pytest.mark.parametrize(
    ("settings", "longest"),
    [
        ({"size": 3000}, 5),
        ({"d_ff": 2100}, 200),
        ({"d_model": 8, "d_k": 200, "d_ff": 8, "attention_dropout": 0.1}, 700),
    ],
)
def test_nothing_is_written_past_the_workspace(monkeypatch, settings, longest):
    guards, borrow = [], memory.borrow

    def guarded(name, count):
        vars(memory.spare).clear()
        array = borrow(name, count + 10**6)
        guards.append(array[count:])
        guards[-1].fill(7)
        return array[:count]

    monkeypatch.setattr(memory, "borrow", guarded)
    model, batch = random_model(positions="relative", **settings), batch_of((longest, longest), (2, 3))
    for dtype, rdrop in (torch.float32, 1), (torch.bfloat16, 0):
        NativeGradients(model, dtype, 1)(model, [batch], Objective(9, rdrop=rdrop))
    for precision in "fp32", "bf16", "int8":
        check_step(partial(NativeStep, Program(model, precision)), model, 1, sentences=70, length=2)
    assert len(guards) > 5 and all((guard == 7).all() for guard in guards)
