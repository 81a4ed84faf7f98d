import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from transformer.__main__ import main
from transformer.native import machine
from transformer.sample import sample_pairs

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "transformer"]
TINY = ["--set", "encoder_layers=1", "decoder_layers=1", "d_model=32", "d_ff=64", "batch_tokens=256", "extra_length=8"]
TINY += ["heads=2", "auto=none"]  # heads wide enough for the machine; the same dropout whatever the budget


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


def wait_until(child, condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert child.poll() is None and time.monotonic() < deadline, "the process ended or stalled"
        time.sleep(0.0005)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_lines(path, lines):
    Path(path).write_text("".join(line + "\n" for line in lines), encoding="utf-8")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    "As after `make setup`, so that short runs take the paths that long ones do."
    machine()


@pytest.fixture
def two_threads(monkeypatch):
    "`make test` runs tests side by side, with one thread each. This one gets two, and so do its processes."
    before = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    "Run the command in this process, in an empty folder. An exception that escapes it fails the test."
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        result = Result(main(list(map(str, args))), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def corpus(cli):
    "100 pairs, as a.en and a.de."
    for name, side in zip(["a.en", "a.de"], zip(*sample_pairs()[:100], strict=True), strict=True):
        write_lines(name, side)
    return ["--train", "a.en", "a.de", "--src", "en", "--tgt", "de"]


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    settings = [*TINY, "d_model=64", "batch_tokens=512", "valid_every=100"]
    assert (
        main(["train", "--data", "sample", "--out", str(folder), "--steps", "200", "--save-every", "50", *settings])
        == 0
    )
    return folder


@pytest.fixture
def run(_trained, tmp_path):
    "A copy of a run that has learnt the bundled sample."
    return shutil.copytree(_trained, tmp_path / "trained")


@pytest.fixture
def corpora(monkeypatch):
    "A path in TRANSFORMER_DATA; the test is skipped if that is not set, or lacks the corpus."
    folder = os.environ.get("TRANSFORMER_DATA")

    def find(name):
        if not folder or not (ROOT / folder / name).exists():
            pytest.skip(f"needs {name} in TRANSFORMER_DATA")
        monkeypatch.setenv("TRANSFORMER_DATA", str(ROOT / folder))
        return ROOT / folder / name

    return find
