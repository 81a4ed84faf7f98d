"""Two gloo ranks on this machine, started by torchrun."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from torch.testing import assert_close

from tests.helpers import TINY, wait_until
from transformer.run import Run
from transformer.run.progress import Progress
from transformer.run.weights import read_tensors

# With a large epsilon Adam follows the size of the gradient, so a wrong scale would show in the weights.
EXACT = [*TINY, "dropout=0", "precision=fp32", "log_every=1", "adam_eps=1", "lr=0.3", "warmup=1", "--device", "cpu"]


def torchrun(*args):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.Popen(
        [*launcher, "-m", "transformer", *map(str, args)], env=environment, stderr=subprocess.PIPE, text=True
    )


def finish(child):
    messages = child.communicate(timeout=300)[1]
    assert child.returncode == 0, messages
    return messages


@pytest.mark.parametrize("shape", [["accumulate=3"], ["accumulate=1", "batch_sentences=47"]], ids=["three", "one"])
def test_two_ranks_make_the_updates_of_one_process(cli, corpus, shape):
    "Three micro-batches do not divide by two, and 95 pairs in batches of 47 leave a batch of one for two ranks."
    command = ["train", "--preset", "base", *corpus, *EXACT, "--set", *shape]
    command += ["batch_tokens=4000"] if len(shape) > 1 else []
    cli(*command, "--out", "one", "--steps", 9)
    messages = finish(torchrun(*command, "--out", "two", "--steps", 6))
    cli(*command, "--out", "two", "--steps", 9)  # and on with another number of ranks

    one, two = (Run(name).records("train") for name in ("one", "two"))
    assert [(r["step"], r["tokens"]) for r in two] == [(r["step"], r["tokens"]) for r in one]
    assert [r["loss"] for r in two] == pytest.approx([r["loss"] for r in one], rel=1e-4)
    assert_close(read_tensors(Run("two").path("last")), read_tensors(Run("one").path("last")), atol=1e-4, rtol=0)
    for text in messages, Path("two/log.txt").read_text(encoding="utf-8"):  # one writer
        assert text.count("2 x cpu") == text.count("Finished at step 6") == 1


@pytest.mark.parametrize(("rank", "stop"), [(0, signal.SIGKILL), (1, signal.SIGTERM)])
def test_a_rank_that_dies_stops_the_other_and_the_run_resumes(cli, corpus, rank, stop):
    command = ["train", "--preset", "base", *corpus, *EXACT, "--out", "run", "--save-every", 3]
    with torchrun(*command, "--steps", 100_000) as launcher:
        wait_until(launcher, Path("run/last.safetensors").exists)
        workers = {int(worker.environ()["RANK"]): worker for worker in psutil.Process(launcher.pid).children()}
        workers[rank].send_signal(stop)
        messages = launcher.communicate(timeout=120)[1]
    assert launcher.returncode != 0 and not any(worker.is_running() for worker in workers.values())
    assert ("Interrupted, and saved" in messages) == (stop == signal.SIGTERM)
    step = Progress.of(Run("run")).step
    assert f"Resuming at step {step}:" in cli(*command, "--steps", step + 1).err
