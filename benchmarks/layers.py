"""What each later layer costs on the engine, against the paper's: python benchmarks/layers.py [PRESET ...]

Each takes turns with the plain model, on random sentences of 5 to 30 tokens. A search writes a fixed number of tokens.
"""

import sys
import time
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from transformer.beam import FREE, Task, grammar_of
from transformer.data import Pairs, epoch_batches
from transformer.experiment.gradients import fastest_gradients
from transformer.experiment.optim import make_optimizers
from transformer.files.tables import Table
from transformer.model import Transformer
from transformer.presets import preset
from transformer.train import update
from transformer.translate.backend import Backend


def variants(c):
    gate = {"gated": True, "d_ff": round(c.d_ff * 2 / 3 / 64) * 64}  # two thirds, in whole panels
    return {
        "RMSNorm": {"norm_kind": "rms"},
        "no biases": {"bias": False},
        "SiLU": {"activation": "silu"},
        "tanh-GELU": {"activation": "gelu_tanh"},
        "SwiGLU": gate | {"activation": "silu"},
        "rotary": {"positions": "rotary"},
        "bias by distance": {"positions": "relative"},
        "unit embeddings": {"unit_embeddings": True},
        "heads of width 8": {"heads": c.d_model // 8},
    }


def jobs(c, loss=None):
    rng, size = np.random.default_rng(0), c.vocab_size
    pairs = Pairs.of([rng.integers(4, size, (2, n)) for n in rng.integers(5, 31, 5000)])
    batch, model = pairs.batch(epoch_batches(pairs, c.batch_tokens)[0]), Transformer(c, size, size)
    gradients = fastest_gradients(model, c, True, loss)
    start = Backend(model, "fp32").plan(np.array([10**12]), 4, None)[0]
    src = pairs.src.pad(np.arange(24)).numpy()

    def search():
        step, rows = start(model, Task(src, 4, 20, grammar_of(size).table)), np.arange(96).reshape(24, 4)
        for _ in range(20):
            step(rows, rows + 4, np.full_like(rows, FREE))

    return partial(update, model, make_optimizers(model, c), [batch], c, 0.01, gradients, loss), search


def ratio(plain, variant):
    "The median of one's time over the other's."
    rounds, until = [], time.monotonic() + 3
    while len(rounds) < 8 or time.monotonic() < until:
        first, second = np.diff([time.perf_counter(), *((job(), time.perf_counter())[1] for job in (plain, variant))])
        rounds.append(second / first)
    return float(np.median(rounds[1:]))


def costs(name):
    torch.manual_seed(0)
    c = preset(name, accumulate=1)
    c = c.replace(encoder_layers=2, decoder_layers=2, vocab_size=12_000) if name == "base" else c  # a third of it
    cases = {label: (c.replace(**changes),) for label, changes in variants(c).items()}
    cases["a loss of your own"], plain, rows = (c, partial(F.cross_entropy, reduction="none")), jobs(c), Table()
    for label, case in cases.items():
        training, search = map(ratio, plain, jobs(*case))
        rows.append({name: label, "an update": training, "a search": search})
    return rows


if __name__ == "__main__":
    for name in sys.argv[1:] or ["quick", "base"]:
        print(costs(name), end="\n\n", flush=True)
