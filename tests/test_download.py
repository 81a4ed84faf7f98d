"""Downloads and the demo's fallback, against a server on this machine."""

import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from conftest import snapshot

from transformer import datasets
from transformer.datasets import Unavailable, load_dataset


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def served(cli, tmp_path_factory, monkeypatch):
    "The folder that stands in for the download site. It starts empty."
    folder = tmp_path_factory.mktemp("served")
    (folder / "multi30k").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TRANSFORMER_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TRANSFORMER_DATA", raising=False)
        yield folder / "multi30k"
        server.shutdown()


def test_a_download_is_checked_and_kept(served, monkeypatch):
    for name, text in [("val.en.gz", b"A dog.\n"), ("val.de.gz", b"Ein Hund.\n")]:
        (served / name).write_bytes(gzip.compress(text))
    with pytest.raises(Unavailable, match="wrong checksum"):
        load_dataset("multi30k", "valid")
    assert not snapshot("data")

    for path in served.iterdir():
        monkeypatch.setitem(datasets._MULTI30K_SHA256, path.name, hashlib.sha256(path.read_bytes()).hexdigest())
    assert load_dataset("multi30k", "valid") == [("A dog.", "Ein Hund.")]
    for path in served.iterdir():
        path.unlink()
    assert load_dataset("multi30k", "valid", "de", "en") == [("Ein Hund.", "A dog.")]
    assert Path("data/multi30k/val.en.gz").exists()


def test_without_multi30k_the_demo_runs_on_the_sample_and_says_so(cli, served):
    assert "TRANSFORMER_DATA" in cli("train", "--data", "multi30k", "--out", "run", status=1).err
    result = cli("demo")
    assert "NOT Multi30k" in result.out and "TRANSFORMER_DATA" in result.out and "sacreBLEU" in result.out
    assert "Ein fröhliches Mädchen isst heute unter einem Baum einen Apfel." in result.out
    assert [path.name for path in Path("runs").iterdir()] == ["sample"] and Path(
        "runs/sample/plots/curves.png"
    ).exists()
