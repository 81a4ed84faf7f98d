"""`transformer export --format model`, and fetching the result from a stand-in for the Hub."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.helpers import process, snapshot
from transformer.datasets.sample import sample_pairs
from transformer.translate import Translator

EXPORT = ["--format", "ctranslate2", "--out", "exported"]


LINES = [src for src, _ in sample_pairs("test")[:50]]


def test_a_model_stands_alone_and_holds_no_text_or_path(cli, run):
    cli("export", run, "--format", "model", "--out", "model", "--data", "sample")
    scores = cli("evaluate", run, "--data", "sample", "--json").json()
    shutil.rmtree(run)
    before = snapshot("model")
    assert {path.name for path in before} == {"README.md", "model.safetensors", "run.json", "vocab.json"}
    assert f"{scores['bleu']:.2f}" in Path("model/README.md").read_text(encoding="utf-8")
    private = [str(run.parent), *(src for src, _ in sample_pairs("valid"))]
    assert not any(text.encode() in content for text in private for content in before.values())

    assert cli("evaluate", "model", "--data", "sample", "--json").json() == scores
    assert cli("info", "model", "--json").json()["step"] in (100, 200) and cli("info", "model").out
    cli("train", "--init", "model", "--data", "sample", "--out", "tuned", "--steps", 1)
    cli("export", "model", *EXPORT)
    assert "exported model" in cli("train", "--data", "sample", "--out", "model", status=1).err
    assert snapshot("model") == before


@pytest.fixture
def hub(tmp_path):
    "A server that has `files` as `owner/name`; the variables that point to it; and the paths that it was asked for."
    files, commit, asked = {"code.py": b"raise SystemExit"}, "c" * 40, []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := self.path.partition("?")[0])
            tree = [
                {"type": "file", "path": name, "size": len(content), "oid": sha256(content).hexdigest()[:40]}
                for name, content in files.items()
            ]
            about = {"id": "owner/name", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            body = files.get(path.rpartition("/")[2]) or json.dumps(tree if "/tree/" in path else about).encode()
            self.send_response(200 if re.search("owner/(name|cut)", path) else 404)
            headers = {
                "Content-Length": len(body),
                "ETag": f'"{sha256(body).hexdigest()[:40]}"',
                "X-Repo-Commit": commit,
            }
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body[: 999 if re.search("cut.*safetensors", path) else None] * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        own |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        yield {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | own, files, asked
        server.shutdown()


def test_a_pretrained_model_is_checked_first_and_fetched_once(hub, stand_in):
    (environment, files, asked), (folder, _) = hub, stand_in("nllb")
    files |= {path.name: content for path, content in snapshot(folder).items()} | {"pytorch_model.bin": b"unused"}
    command = ["translate", "hf:owner/name", "--src", "en", "--tgt", "de"]
    (expected,) = Translator.load(folder, src="en", tgt="de").translate(LINES[:1])
    first = process(*command, stdin=LINES[0], env=environment)
    assert first.out == f"{expected}\n" and "100%" in first.err
    assert not any(path.endswith((".bin", ".py")) for path in asked)
    asked.clear()
    assert process(*command, stdin=LINES[0], env=environment) == (0, first.out, "") and not asked

    files["config.json"] = b'{"model_type": "llama"}'
    refused = process("info", "hf:owner/name", env=environment | {"HF_HOME": environment["HF_HOME"] + "2"})
    assert "architecture is llama" in refused.err and not any("safetensors" in path for path in asked)


def test_only_an_hf_name_is_fetched(cli, run, hub):
    environment, files, asked = hub
    cli("export", run, "--format", "model", "--out", "model")
    files |= {path.name: content for path, content in snapshot("model").items()}
    assert "not a run folder" in process("translate", "owner/name", env=environment).err and not asked
    expected = Translator.load("model").translate(LINES[:1])
    for more in {}, {"HF_HUB_OFFLINE": "1"}:
        result = process("translate", "hf:owner/name", stdin=LINES[0], env=environment | more)
        assert result.out.splitlines() == expected, result.err
    assert any("model.safetensors" in path for path in asked) and not any("code.py" in path for path in asked)
    program = "import time; time.sleep = id; from transformer.__main__ import main; "  # no pause between tries
    program += "print([main(['translate', f'hf:owner/{name}']) for name in ('other', 'cut')])"
    failed = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert failed.stdout == "[1, 1]\n" and failed.stderr.count("cannot fetch hf:owner/") == 2, failed.stderr
