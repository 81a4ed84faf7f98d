"""A pretrained model works wherever a run does, and what cannot work is refused in one line."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.helpers import SOURCES, snapshot
from transformer.config import Sampling
from transformer.explorer import explore
from transformer.pretrained import open_run
from transformer.run import Run
from transformer.translate import Translator

WAY = ["--src", "en", "--tgt", "de"]


@pytest.fixture
def copy_of(stand_in, cli, capsys):
    def copy(kind):
        folder, _ = stand_in(kind)
        capsys.readouterr()  # what transformers said
        return Path(shutil.copytree(folder, kind))

    return copy


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_every_command_takes_it_and_leaves_it_alone(cli, copy_of, lines, run):
    before, test = snapshot(folder := copy_of("nllb")), ["--test", "in.en", "ref.de"]
    translations = lines(folder, *WAY)
    assert not any("_Latn" in text for text in translations) and lines(folder, folder, *WAY) == translations
    assert all(text.startswith("Ein Koch") for text in lines(folder, *WAY, "--prefix", "Ein Koch"))
    assert len(json.loads(lines(folder, *WAY, "--n-best", 3)[0])["translations"]) == 3
    bleu = cli("evaluate", folder, *WAY, *test, "--json").json()["bleu"]
    assert cli("compare", folder, run, *WAY, *test, "--json").json()["systems"][0]["bleu"] == pytest.approx(bleu)
    assert len(cli("score", folder, *WAY, *test).out.splitlines()) == len(SOURCES)
    size = sum(tensor.numel() for path in folder.glob("*.safetensors") for tensor in load_file(path).values())
    assert cli("info", folder, "--json").json()["parameters"] == size
    assert "attention-cross" in cli("plot", folder, *WAY, "--sentence", SOURCES[0]).out
    assert translations[0] in explore([folder], SOURCES[0], "en", "de").views["best"].value
    assert "also an input" in cli("translate", folder, *WAY, "--output", folder / "config.json", status=1).err
    translator = Translator.load(folder, src="eng_Latn", tgt="German")
    assert translator.translate(SOURCES, sampling=Sampling(top_k=1)) == translator.translate(SOURCES, beam=1)
    assert snapshot(folder) == before


def test_its_own_settings_are_used(copy_of):
    assert (open_run(copy_of("marian"), tgt="de").config.beam, open_run(copy_of("t5")).config.beam) == (3, 2)
    c = open_run(copy_of("marian-separate")).config
    assert (c.src, c.tgt) == ("en", "de")


def test_each_part_of_a_long_line_gets_the_lead_and_fits_the_positions(copy_of):
    translator = Translator.load(copy_of("nllb"), src="en", tgt="de")
    translator.model.decoder_norm.weight.zero_()  # all scores are now the same, so nothing ends before the limit
    translator.model.decoder_norm.bias.copy_(translator.model.output.weight[translator.vocab.tgt.encode("Koch")[0]])
    (text,) = translator.translate(["girl " * 600], beam=1, split=False)
    assert len(text.split()) > translator.longest == 510


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def without(folder, key):
    weights = load_file(path := folder / "model.safetensors")
    save_file({name: tensor.clone() for name, tensor in weights.items() if key not in name}, path)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


FAULTS = [
    ("t5", lambda f: edit(f / "config.json", model_type="gpt2"), "architecture is gpt2"),
    ("t5", lambda f: edit(f / "config.json", auto_map={"AutoModel": "x.Y"}), "code of its own"),
    ("t5", lambda f: edit(f / "tokenizer_config.json", auto_map={}), "code of its own"),
    ("t5", lambda f: edit(f / "config.json", d_ff=65), "does not fit config.json"),
    ("t5", lambda f: edit(f / "config.json", num_layers=1), "has no place for"),
    ("t5", lambda f: edit(f / "config.json", vocab_size=50), "the network only 50"),
    ("t5", lambda f: edit(f / "config.json", num_heads="many"), "heads"),
    ("t5", lambda f: without(f, "decoder.final"), "final_layer_norm.weight is missing"),
    ("t5", lambda f: (f / "model.safetensors").unlink(), "neither model.safetensors"),
    *(
        ("t5", lambda f, n=n: cut(f / n), f"{n} is damaged")
        for n in ("config.json", "tokenizer.json", "model.safetensors")
    ),
    *(
        ("marian", lambda f, n=n: cut(f / n), f"{n} is damaged")
        for n in ("source.spm", "vocab.json", "pytorch_model.bin")
    ),
    ("marian", lambda f: torch.save({"x": Trap()}, f / "pytorch_model.bin"), "more than tensors"),
    ("marian", lambda f: (f / "target.spm").unlink(), "target.spm is missing"),
    ("nllb", lambda f: min(f.glob("model-*")).unlink(), "safetensors is missing"),
]


@pytest.mark.parametrize(("kind", "harm", "message"), FAULTS, ids=[message for *_, message in FAULTS])
def test_a_fault_is_named(cli, copy_of, lines, kind, harm, message):
    harm(folder := copy_of(kind))
    (line,) = cli("translate", folder, *WAY, "--input", "in.en", status=1).err.splitlines()
    assert f"{kind}: " in line and message in line and not Path("ran").exists()


def test_a_direction_that_it_lacks_is_refused(cli, copy_of, corpus, run):
    folder = copy_of("t5")
    assert "does not translate into zh" in cli("translate", folder, "--tgt", "zh", status=1).err
    assert "name the language to translate from" in cli("translate", copy_of("m2m100"), "--tgt", "de", status=1).err
    assert "from en to de, not" in cli("translate", run, "--tgt", "fr", status=1).err
    assert "into fr" in cli("train", "--init", copy_of("marian"), *corpus[:-1], "fr", "--out", "new", status=1).err
    chinese = ["--data", "sample", "--src", "en", "--tgt", "zh", "--out", "new"]
    assert "cannot spell this zh" in cli("train", "--init", copy_of("mt5"), *chinese, status=1).err
    assert not Path("new").exists()


def test_t5_can_learn_a_new_direction(cli, copy_of, corpus):
    reverse = ["--train", "a.de", "a.en", "--src", "de", "--tgt", "en"]
    cli("train", "--init", copy_of("t5"), *reverse, "--out", "tuned", "--steps", 1)
    cli("export", "tuned", "--format", "huggingface", "--out", "exported")
    assert open_run("exported", "de").direction.leads[0] == "translate German to English: "


def test_fine_tuning_resumes_without_the_original_and_never_ends_worse(cli, copy_of, corpus):
    command = ["train", "--init", folder := copy_of("t5"), *corpus, "--set", "schedule=constant", "batch_tokens=256"]
    cli(*command, "--out", "whole", "--steps", 6)
    cli(*command, "--out", "parts", "--steps", 3)
    cli(*command, "lr=3", "warmup=1", "--out", "ruined", "--steps", 3)
    original = open_run(folder).tensors()
    shutil.rmtree(folder)
    cli(*command, "--out", "parts", "--steps", 6)
    torch.testing.assert_close(Run("parts").tensors("last"), Run("whole").tensors("last"), atol=0, rtol=0)
    torch.testing.assert_close(Run("ruined").tensors(), original, atol=0, rtol=0)


@pytest.mark.parametrize("part", ["embeddings", "encoder", "none"])
def test_what_is_frozen_stays(cli, copy_of, corpus, part):
    cli("prepare", "--init", folder := copy_of("marian"), *corpus, "--out", "data")
    assert "with --init" in cli("train", "--data", "data", "--out", "tuned", status=1).err
    cli("train", "--init", folder, "--data", "data", "--out", "tuned", "--steps", 2, "--set", f"freeze={part}")
    before, after = open_run(folder).tensors(), Run("tuned").tensors("last")
    kept = {name for name in before if before[name].equal(after[name]) and "key.bias" not in name}
    assert kept == {name for name in before if part.removesuffix("s") in name and "key.bias" not in name}
