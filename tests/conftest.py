"""Fixtures for all the tests. Their folders mirror those of nbs/; book/ is for the chapters."""

import os
import shutil
from functools import cache

import pytest
import torch

from tests.helpers import REFERENCES, ROOT, SOURCES, TINY, Result, write_lines
from transformer.__main__ import main
from transformer.datasets.sample import sample_pairs
from transformer.native import machine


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


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    "For a kind of pretrained model, the folder of a small one, and that model in transformers."

    @cache
    def made(kind):
        from tests.pretrained.stand_ins import make  # transformers takes seconds to import

        return (folder := tmp_path_factory.mktemp("pretrained") / kind), make(kind, folder)

    return made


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


@pytest.fixture
def lines(cli):
    write_lines("in.en", SOURCES)
    write_lines("ref.de", REFERENCES)
    return lambda *args: cli("translate", *args, "--input", "in.en").out.splitlines()
