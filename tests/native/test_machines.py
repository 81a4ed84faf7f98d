"""The engine on a lesser CPU, with no compiler, and on a machine where nothing has been compiled yet."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, process
from transformer.translate import Translator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache folder with XDG_CACHE_HOME")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86")
def test_the_kernels_agree_with_torch_under_avx2_and_without_a_compiler(tmp_path):
    lesser = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "PATH": "", "XDG_CACHE_HOME": str(tmp_path)}
    notebook = [Path(sys.executable).with_name("nbdev_test"), "nbs/native/15_training.ipynb"]
    for command, verdict in (
        (notebook, "Success."),
        ([sys.executable, "-m", "pytest", "tests/native/test_decoding.py"], "passed"),
    ):
        done = subprocess.run(command, cwd=ROOT, env=os.environ | lesser, capture_output=True, text=True)
        assert done.returncode == 0 and verdict in done.stdout, done.stdout + done.stderr
    assert len(list(tmp_path.glob("transformer/engine-*.o"))) == 1


def test_a_short_job_compiles_nothing_and_a_run_keeps_to_its_path(cli, corpus, run, tmp_path):
    new = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    command, lines = ["train", *corpus, *TINY, "--device", "cpu"], ["A girl sings.", "A tall man feeds a dog."]
    assert process(*command, "--out", "halves", "--steps", 3, "--set", "schedule=paper", env=new).status == 0
    translations = process("translate", run, stdin="\n".join(lines), env=new).out.splitlines()
    assert translations == Translator.load(run).translate(lines) and not list(tmp_path.rglob("engine-*"))

    digests = {}
    for out, choice in [("halves", "none"), ("torch", "false"), ("engine", "none")]:  # here the engine is at hand
        cli(*command, "--out", out, "--steps", 6, "--set", "schedule=paper", f"compile={choice}")
        digests[out] = cli("info", out, "--json").json()["weights_sha256"]
    assert digests["halves"] == digests["torch"] != digests["engine"]
