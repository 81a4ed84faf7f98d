"""`transformer export`: checked by translating with CTranslate2, and by fetching from a stand-in for the Hub."""

import json
import os
import shutil
import subprocess
import sys
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import ROOT, TINY, process, snapshot

from transformer.export import instructions
from transformer.presets import preset
from transformer.sample import sample_pairs
from transformer.sources import read_pairs
from transformer.translate import Translator

EXPORT = ["--format", "ctranslate2", "--out", "exported"]
LINES = [src for src, _ in sample_pairs("test")[:50]]


def greedy(folder, lines=LINES):
    "Follow the folder's README, in a process that can import neither torch nor this package."
    program = "import sys\nsys.modules['torch'] = sys.modules['transformer'] = None"
    program += Path(folder, "README.md").read_text(encoding="utf-8").split("```")[1].removeprefix("python")
    program += "print(json.dumps(translate(json.load(sys.stdin))))"
    return json.loads(
        subprocess.check_output([sys.executable, "-c", program], cwd=folder, input=json.dumps(lines).encode())
    )


@pytest.mark.parametrize(
    "settings",
    [
        "norm=pre decoder_layers=2",
        "norm=post encoder_layers=2",
        "norm=post tied=false output_bias=true activation=gelu",
        "positions=learned d_k=16 d_v=16",
        "vocab=word tied=false tgt=zh",
        "vocab=word tied=false src=zh tgt=en",
    ],
)
def test_greedy_translations_agree(cli, settings):
    cli("train", "--data", "sample", "--out", "run", "--steps", 150, *TINY, *settings.split())
    assert cli("export", "run", *EXPORT).out == "exported\n"
    translator = Translator.load("run", precision="fp32")
    lines = [src for src, _ in sample_pairs("test", translator.config.src, translator.config.tgt)[:50]]
    lines += ["", " A\tZebra  <s> 斑马 sings @@ 🦓"]
    ours = translator.translate(lines, beam=1, split=False)
    assert greedy("exported", lines) == ours and len(set(ours)) > 10


@pytest.mark.parametrize(
    ("tgt", "settings"),
    [
        ("de", "norm=pre tied=true"),
        ("de", "norm=post tied=false"),
        ("zh", "norm=post tied=true"),
        ("zh", "norm=pre tied=false"),
    ],
)
def test_greedy_translations_of_real_text_agree(cli, corpora, tgt, settings):
    if tgt == "de":
        train, *held = (
            [corpora(f"multi30k/{name}.{lang}.gz") for lang in ("en", "de")] for name in ("val", "test_2016_flickr")
        )
    else:
        train, *held = ([corpora(f"tatoeba/en-zh/{name}.tsv")] for name in ("valid", "test", "train"))
    lines = [src for files in held for src, _ in read_pairs(files)][:1000]
    small = [*TINY, "vocab_size=2000", "dropout=0", *settings.split()]
    cli("train", "--train", *train, "--src", "en", "--tgt", tgt, "--out", "run", "--steps", 400, *small)
    cli("export", "run", *EXPORT)
    ours = Translator.load("run").translate(lines, beam=1, split=False)
    print(same := sum(a == b for a, b in zip(greedy("exported", lines), ours, strict=True)))
    assert len(lines) == 1000 and same >= 990 and len(set(ours)) > 300


def test_int8_is_smaller_and_translates_nearly_alike(cli, run):
    cli("export", run, *EXPORT)
    cli("export", run, *EXPORT[:-1], "small", "--precision", "int8")
    assert Path("small/model.bin").stat().st_size < 0.7 * Path("exported/model.bin").stat().st_size
    assert sum(a == b for a, b in zip(greedy("small"), greedy("exported"), strict=True)) >= 48


def test_the_manual_has_the_lines_of_the_folder():
    code = instructions(preset("quick"), "exported/ct2").split("```")[1]
    assert code in (ROOT / "docs/deployment.md").read_text(encoding="utf-8")


def test_a_folder_in_use_is_left_alone(cli, run):
    before = snapshot(run)
    assert "not empty" in cli("export", run, *EXPORT[:-1], run, status=1).err
    assert snapshot(run) == before


def test_other_head_widths_are_refused_by_name(cli, corpus):
    cli("train", *corpus, "--out", "run", "--steps", 1, *TINY, "d_k=4")
    assert "d_k=4" in cli("export", "run", *EXPORT, status=1).err
    assert not Path("exported").exists()


def test_a_missing_library_is_named(cli, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert "pip install ctranslate2" in cli("export", run, *EXPORT, status=1).err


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
def hub(cli, run, tmp_path):
    "A server that has the model `owner/name`; the variables that point to it; and the paths that it was asked for."
    cli("export", run, "--format", "model", "--out", "model")
    files = {path.name: content for path, content in snapshot("model").items()} | {"code.py": b"raise SystemExit"}
    commit, asked = "c" * 40, []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := self.path.partition("?")[0])
            tree = [
                {"type": "file", "path": name, "size": len(content), "oid": sha256(content).hexdigest()[:40]}
                for name, content in files.items()
            ]
            about = {"id": "owner/name", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            body = files.get(path.rpartition("/")[2]) or json.dumps(tree if "/tree/" in path else about).encode()
            self.send_response(200 if "owner/name" in path else 404)
            headers = {
                "Content-Length": len(body),
                "ETag": f'"{sha256(body).hexdigest()[:40]}"',
                "X-Repo-Commit": commit,
            }
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        own |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        yield {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | own, asked
        server.shutdown()


def test_only_an_hf_name_is_fetched(hub):
    environment, asked = hub
    assert "not a run folder" in process("translate", "owner/name", env=environment).err and not asked
    expected = Translator.load("model").translate(LINES[:1])
    for more in {}, {"HF_HUB_OFFLINE": "1"}:
        result = process("translate", "hf:owner/name", stdin=LINES[0], env=environment | more)
        assert result.out.splitlines() == expected, result.err
    assert any("model.safetensors" in path for path in asked) and not any("code.py" in path for path in asked)
    missing = process("translate", "hf:owner/other", env=environment)
    assert missing.status == 1 and "cannot fetch hf:owner/other" in missing.err and "Traceback" not in missing.err
