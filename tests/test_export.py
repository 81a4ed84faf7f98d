"""`transformer export`, checked by translating with CTranslate2."""

import re
import sys
from pathlib import Path

import ctranslate2
import pytest
from conftest import ROOT, TINY, snapshot

from transformer.sample import sample_pairs
from transformer.translate import Translator
from transformer.vocab import Vocab

EXPORT = ["--format", "ctranslate2", "--out", "exported"]
LINES = [src for src, _ in sample_pairs("test")[:50]]


def greedy(folder):
    vocab, engine = Vocab.load(Path(folder, "vocab.json")), ctranslate2.Translator(folder, intra_threads=1)
    ids, translations = {symbol: i for i, symbol in enumerate(vocab.tgt.symbols)}, []
    for line in LINES:
        tokens = [vocab.src.symbols[i] for i in vocab.src.encode(line)]
        (found,) = engine.translate_batch([tokens], beam_size=1, disable_unk=True, max_decoding_length=len(tokens) + 8)
        translations.append(vocab.tgt.decode(ids[token] for token in found.hypotheses[0]))
    return translations


@pytest.mark.parametrize(
    "settings",
    [
        "norm=pre decoder_layers=2",
        "norm=post encoder_layers=2",
        "norm=post tied=false output_bias=true activation=gelu",
        "positions=learned d_k=16 d_v=16",
        "vocab=word tied=false tgt=zh",
    ],
)
def test_greedy_translations_agree(cli, settings):
    cli("train", "--data", "sample", "--out", "run", "--steps", 150, *TINY, *settings.split())
    assert cli("export", "run", *EXPORT).out == "exported\n"
    ours = Translator.load("run", precision="fp32").translate(LINES, beam=1, split=False)
    assert greedy("exported") == ours and len(set(ours)) > 10


def test_int8_is_smaller_and_translates_nearly_alike(cli, run):
    cli("export", run, *EXPORT)
    cli("export", run, *EXPORT[:-1], "small", "--precision", "int8")
    assert Path("small/model.bin").stat().st_size < 0.7 * Path("exported/model.bin").stat().st_size
    assert sum(a == b for a, b in zip(greedy("small"), greedy("exported"), strict=True)) >= 48


def test_the_manual_translates_from_the_folder(cli, run, capsys):
    cli("export", run, *EXPORT[:-1], "exported/base")
    section = (ROOT / "docs/usage.md").read_text(encoding="utf-8").split("## export\n")[1]
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], {})
    assert capsys.readouterr().out.splitlines() == Translator.load(run).translate(["A girl sings."], beam=1)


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
