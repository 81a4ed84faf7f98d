"""Each page's commands and Python examples run, in order, in an empty folder.

The corpora are stood in for by the bundled sample, every model is shrunk, and a small T5 stands in for any
that would be downloaded. Nothing else is changed.
"""

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, write_lines
from transformer import datasets, pretrained
from transformer.datasets.sample import sample_pairs
from transformer.experiment.inputs import Inputs

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
PAGES = [ROOT / "README.md", *(path for path in sorted(ROOT.glob("docs/*.md")) if path.stem != "results")]
SMALL = dict(encoder_layers=1, decoder_layers=1, d_model=32, d_ff=32, heads=2, d_k=None, steps=2, batch_tokens=64)
SMALL |= dict(accumulate=1, extra_length=9, beam=2)


@pytest.fixture
def shrunk(cli, monkeypatch, stand_in):
    def read(split, src, tgt):
        pairs = sample_pairs(split if split in ("train", "valid") else "test", src, tgt)
        return pairs[: 100 if split == "train" else 5]

    for name, dataset in datasets.DATASETS.items():
        monkeypatch.setitem(datasets.DATASETS, name, dataset._replace(read=read))

    def settle(*args, whole=Inputs.settle, **how):
        config = whole(*args, **how)
        return config.replace(steps=2) if config.vocab == "sentencepiece" else config.replace(**SMALL)

    monkeypatch.setattr(Inputs, "settle", settle)
    monkeypatch.setattr(pretrained, "_fetch", lambda name: stand_in("t5")[0])
    for split in "train", "valid", "test":
        write_lines(f"{split}.en", [src for src, _ in read(split, "en", "de")])
        for lang in "de", "zh":
            write_lines(f"{split}.{lang}", [tgt for _, tgt in read(split, "en", lang)])
    write_lines("medical.tsv", map("\t".join, read("train", "en", "de")))


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda path: path.stem)
def test_a_page_can_be_followed(page, cli, shrunk, monkeypatch):
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (\w+\.py)\n", code):  # the reader is to save it
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
            exec(code, {"__name__": "__main__"})
        for words in (shlex.split(line, comments=True) for line in code.splitlines() if language == "sh"):
            match words:
                case ["transformer", *args]:
                    cli(*args)
                case ["echo", text, "|", "transformer", *args]:
                    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{text}\n".encode())))
                    assert len(cli(*args).out.strip().splitlines()) == 1
                case ["torchrun", "--nproc-per-node", _, *args]:
                    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
                    small = [f"{key}={value}" for key, value in SMALL.items()]
                    subprocess.run([*torchrun, "--nproc-per-node=2", *args, "--set", *small], check=True)
                case ["make", target]:  # `make demo` has its own test, and this one is run by `make test`
                    subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True)
                case ["python", "-c", program]:
                    exec(program, {})
                case _:
                    assert words == ["source", ".venv/bin/activate"], "this test cannot run that command"
    assert list(Path().glob("runs/**/last.safetensors"))
    assert not any("not compiled" in log.read_text("utf-8") for log in Path().glob("runs/**/log.txt"))
