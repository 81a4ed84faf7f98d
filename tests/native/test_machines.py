"""The engine on a lesser CPU, with no compiler, and on a machine where nothing has been compiled yet."""

import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, process
from transformer import native
from transformer.translate import Translator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache folder with XDG_CACHE_HOME")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86")
def test_the_kernels_agree_with_torch_under_avx2_and_without_a_compiler(tmp_path):
    lesser = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "PATH": "", "XDG_CACHE_HOME": str(tmp_path)}
    notebook = [Path(sys.executable).with_name("nbdev_test"), "nbs/native/18_training.ipynb"]
    for command, verdict in (
        (notebook, "Success."),
        ([sys.executable, "-m", "pytest", "tests/native/test_decoding.py"], "passed"),
    ):
        done = subprocess.run(command, cwd=ROOT, env=os.environ | lesser, capture_output=True, text=True)
        assert done.returncode == 0 and verdict in done.stdout, done.stdout + done.stderr
    assert len(list(tmp_path.glob("transformer/engine-*.o"))) == 1


def test_a_short_translation_compiles_nothing(run, tmp_path):
    new, lines = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}, ["A girl sings.", "A tall man feeds a dog."]
    translations = process("translate", run, stdin="\n".join(lines), env=new).out.splitlines()
    assert translations == Translator.load(run).translate(lines) and not list(tmp_path.rglob("engine-*"))


def test_the_weights_do_not_depend_on_what_is_compiled_already(cli, corpus, tmp_path, monkeypatch):
    command, code = ["train", *corpus, "--device", "cpu", "--steps", 6, *TINY], native._stored_code().read_bytes()[32:]
    cli(*command, "--out", "warm")
    cli(*command, "compile=false", "--out", "torch")
    monkeypatch.setattr(native, "_stored_code", lambda: tmp_path / "engine.o")
    monkeypatch.setattr(native, "_compile", lambda: code)  # without the wait
    monkeypatch.setattr(native, "_outcome", cache(native._outcome.__wrapped__))
    assert "Compiling" in cli(*command, "--out", "cold").err
    digests = {out: cli("info", out, "--json").json()["weights_sha256"] for out in ("cold", "warm", "torch")}
    assert digests["cold"] == digests["warm"] != digests["torch"]


@pytest.mark.parametrize("library", ["numba", "llvmlite"])
def test_torch_does_the_work_when_the_compiler_is_broken(cli, corpus, tmp_path, library):
    (tmp_path / "broken").mkdir()
    (tmp_path / f"broken/{library}.py").write_text("raise OSError('not for this machine')")
    broken = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path / "broken")}
    result = process("train", *corpus, *TINY, "--device", "cpu", "--out", "run", "--steps", 2, env=broken)
    assert result.status == 0 and "plain torch" in result.err and "not for this machine" in result.err
