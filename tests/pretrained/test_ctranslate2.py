"""`transformer export --format ctranslate2`, checked by translating with CTranslate2."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import TINY, snapshot
from transformer.datasets.sample import sample_pairs
from transformer.sources import read_pairs
from transformer.translate import Translator

EXPORT = ["--format", "ctranslate2", "--out", "exported"]


LINES = [src for src, _ in sample_pairs("test")[:50]]


def greedy(folder, lines=LINES):
    "Follow the folder's README, in a process that can import neither torch nor this package."
    program = "import json, sys\nsys.modules['torch'] = sys.modules['transformer'] = None"
    program += Path(folder, "README.md").read_text(encoding="utf-8").split("```")[1].removeprefix("python")
    program += "print(json.dumps(translate(json.load(sys.stdin))))"
    return json.loads(
        subprocess.check_output([sys.executable, "-c", program], cwd=folder, input=json.dumps(lines).encode())
    )


@pytest.mark.parametrize(
    "settings",
    [
        "norm=post encoder_layers=2 positions=learned d_k=16 d_v=16",
        "vocab=word tied=false output_bias=true activation=gelu src=zh tgt=en decoder_layers=2",
        "positions=rotary norm_kind=rms gated=true activation=silu unit_embeddings=true d_k=24 d_v=24",
        "positions=relative bias=false activation=gelu_tanh scale_scores=false scale_embeddings=false",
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


@pytest.mark.parametrize(("tgt", "settings"), [("de", "norm=pre tied=true"), ("zh", "norm=post tied=false")])
def test_greedy_translations_of_real_text_agree(cli, corpora, tgt, settings):
    if tgt == "de":
        train, *held = (
            [corpora(f"multi30k/{name}.{lang}.gz") for lang in ("en", "de")] for name in ("val", "test_2016_flickr")
        )
    else:
        train, *held = ([corpora(f"tatoeba/en-zh/{name}.tsv")] for name in ("valid", "test", "train"))
    lines = [src for files in held for src, _ in read_pairs(files)][:1000]
    small = [*TINY, f"vocab_size={2000 if tgt == 'de' else 4000}", "dropout=0", *settings.split()]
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
