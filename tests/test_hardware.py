"""The compiled paths on a lesser CPU, with no compiler, and on a machine where nothing has been compiled yet."""

import copy
import multiprocessing
import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from conftest import ROOT, TINY, process

from transformer.datasets import load_dataset
from transformer.metrics import bleu
from transformer.sample import sample_pairs
from transformer.translate import Translator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache folder with XDG_CACHE_HOME")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86")
def test_the_kernels_agree_with_torch_under_avx2_and_without_a_compiler(tmp_path):
    lesser = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "PATH": "", "XDG_CACHE_HOME": str(tmp_path)}
    for notebook in "01m_compiled", "02d_accumulate":
        command = [Path(sys.executable).with_name("nbdev_test"), "--path", f"nbs/{notebook}.ipynb", "--n_workers", "0"]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | lesser, capture_output=True, text=True)
        assert "Success." in done.stdout, done.stdout + done.stderr
    assert len(list(tmp_path.glob("transformer/machine-*.o"))) == 1


def test_a_short_job_compiles_nothing_and_a_run_keeps_to_its_path(cli, corpus, run, tmp_path):
    new = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    command, lines = ["train", *corpus, *TINY, "--device", "cpu"], ["A girl sings.", "A tall man feeds a dog."]
    assert process(*command, "--out", "halves", "--steps", 3, "--set", "schedule=paper", env=new).status == 0
    translations = process("translate", run, stdin="\n".join(lines), env=new).out.splitlines()
    assert translations == Translator.load(run).translate(lines) and not list(tmp_path.rglob("machine-*"))

    digests = {}
    for out, choice in [("halves", "none"), ("torch", "false"), ("machine", "none")]:  # here the machine is at hand
        cli(*command, "--out", out, "--steps", 6, "--set", "schedule=paper", f"compile={choice}")
        digests[out] = cli("info", out, "--json").json()["weights_sha256"]
    assert digests["halves"] == digests["torch"] != digests["machine"]


def test_the_default_precision_translates_real_text_as_plain_torch_does(cli, corpora):
    corpora("multi30k")
    cli("train", "--data", "multi30k", "--out", "run", "--steps", 400, "--device", "cpu")
    sources, references = zip(*load_dataset("multi30k", "valid")[:500], strict=True)
    compiled, plain = (Translator.load("run", device="cpu") for _ in range(2))
    plain.engines[0].program = None
    ours, theirs = (translator.translate(sources, split=False) for translator in (compiled, plain))
    assert compiled.engines[0].program and sum(a != b for a, b in zip(ours, theirs, strict=True)) <= 1  # a tie may turn
    assert bleu(ours, references, "de") > max(10, bleu(theirs, references, "de") - 0.1)


def test_a_translator_survives_copying_forking_and_threads(run, two_threads):
    lines, translator = [src for src, _ in sample_pairs("test")], Translator.load(run, device="cpu")
    expected, copies = translator.translate(lines), [copy.deepcopy(translator), pickle.loads(pickle.dumps(translator))]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(translator.translate, [lines] * 3)) == [expected] * 3
    torch.ones(999, 999).sum()  # torch's threads are awake at the fork
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(translator.translate, [lines]).get(timeout=120) == expected
    for tensors in translator.engines[0].program._held.values():  # the copies must not point here
        for tensor in tensors if isinstance(tensors, tuple) else [tensors]:
            tensor.zero_()
    assert [twin.translate(lines) for twin in copies] == [expected] * 2
