"""Training and translation on a CUDA GPU, against the CPU."""

import pytest
import torch
from conftest import TINY

from transformer.run import Run
from transformer.sample import sample_pairs
from transformer.translate import Translator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_the_gpu_translates_as_the_cpu_does(run):
    sources = [src for src, _ in sample_pairs("test")]
    on_gpu, on_cpu = (Translator.load(run, device=device).translate(sources) for device in ("cuda", "cpu"))
    assert on_gpu == on_cpu


def test_a_run_moves_between_devices_and_follows_the_cpu(cli, corpus):
    command = ["train", "--preset", "en-zh", *corpus, *TINY, "precision=fp32", "log_every=1"]
    command += ["dropout=0", "ff_dropout=0", "attention_dropout=0"]
    cli(*command, "--out", "cpu", "--device", "cpu", "--steps", 12)
    for steps, device in [(4, "cuda"), (8, "cpu"), (12, "cuda")]:
        cli(*command, "--out", "mixed", "--device", device, "--steps", steps)
    mixed, cpu = ([record["loss"] for record in Run(name).records("train")] for name in ("mixed", "cpu"))
    assert mixed == pytest.approx(cpu, rel=0.01)
