"""What the tests share, besides the fixtures in conftest.py."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from transformer.beam import DEAD, FREE, Task, grammar_of
from transformer.config import ModelConfig
from transformer.data import PAD
from transformer.datasets.sample import sample_pairs
from transformer.model import Transformer

ROOT = Path(__file__).parents[1]


NOTEBOOKS = sorted(path for path in ROOT.glob("nbs/**/*.ipynb") if ".ipynb_checkpoints" not in path.parts)
COMMAND = [sys.executable, "-m", "transformer"]


TINY = ["--set", "encoder_layers=1", "decoder_layers=1", "d_model=32", "d_ff=64", "batch_tokens=256", "extra_length=8"]
TINY += ["heads=2", "auto=none"]  # the same dropout whatever the budget


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def process(*args, stdin="", **options):
    "Run the command in a process of its own."
    done = subprocess.run([*COMMAND, *map(str, args)], input=stdin, capture_output=True, encoding="utf-8", **options)
    return Result(done.returncode, done.stdout, done.stderr)


_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    ["torch._dynamo", "matplotlib.pyplot", "numba", "sacrebleu", "hypothesis", "nbdev.test", "pytest"]
)


class Forked(_SERVER.Process):
    "`function(*args)` in a process of its own, which finds the large libraries loaded. It writes to the file `log`."

    def __init__(self, log, function, *args):
        super().__init__()
        self.log, self.function, self.arguments, self.environment = Path(log), function, args, dict(os.environ)
        self.start()

    def run(self):
        os.environ.clear()
        os.environ.update(self.environment)
        with self.log.open("w") as file:
            for stream in sys.stdout, sys.stderr:
                os.dup2(file.fileno(), stream.fileno())
        sys.exit(self.function(*self.arguments))

    def poll(self):
        return self.exitcode

    def finish(self):
        self.join()
        return self.log.read_text(encoding="utf-8")


def run_notebook(path):
    from nbdev.test import nbdev_test

    nbdev_test.__wrapped__(str(path))


def wait_until(child, condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert child.poll() is None and time.monotonic() < deadline, "the process ended or stalled"
        time.sleep(0.0005)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_lines(path, lines):
    Path(path).write_text("".join(line + "\n" for line in lines), encoding="utf-8")


SOURCES, REFERENCES = map(list, zip(*sample_pairs("test")[:30], strict=True))


@torch.no_grad()
def check_step(start, model, tolerance=1e-4, sentences=5, beam=3, length=20):
    "Ask random questions, with rows that fork, die and leave; hold each answer against the whole model, uncached."
    rng, size = np.random.default_rng(0), model.tgt_embedding.weight.shape[0]
    src = rng.integers(4, model.src_embedding.weight.shape[0], (sentences, 19))
    src[np.arange(19) > np.linspace(0, 19, sentences)[:, None]] = PAD
    task = Task(src, beam, length, grammar_of(size, [4]).table)
    step, parents = start(model, task), np.arange(sentences * beam).reshape(-1, beam)
    sources, written = src.repeat(beam, 0), np.zeros((sentences * beam, 0), np.int64)
    for number in range(length):
        tokens, rules = rng.integers(4, size, parents.shape), rng.integers(DEAD + 1, size=parents.shape)
        rules[:, 0] = FREE
        sources, written = sources[parents.ravel()], np.c_[written[parents.ravel()], tokens.ravel()]
        logits = model(*(torch.from_numpy(ids).to(model.device) for ids in (sources, written)))[:, -1].float().cpu()
        if number % 3 == 1:
            scores = step.scores(parents, tokens, rules).cpu()
            np.testing.assert_allclose(scores, logits[rules.ravel() != DEAD], atol=tolerance)
        else:
            top, chosen = step(parents, tokens, rules)
            log_p, allowed = logits.log_softmax(-1).numpy() + task.table[rules.ravel()], np.isfinite(top)
            np.testing.assert_allclose(top, -np.sort(-log_p)[:, : task.k], atol=tolerance)
            np.testing.assert_allclose(top[allowed], np.take_along_axis(log_p, chosen, 1)[allowed], atol=tolerance)
        alive = [np.flatnonzero(row != DEAD) + beam * i for i, row in enumerate(rules) if i == 1 or rng.random() > 0.05]
        parents = np.array([rng.choice(rows, beam) for rows in alive or [np.array([0])]])


def random_model(size=30, **changes):
    torch.manual_seed(0)
    config = ModelConfig(encoder_layers=2, decoder_layers=2, d_model=32, d_ff=80, heads=2).replace(**changes)
    model = Transformer(config, size, size).eval()
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return model
