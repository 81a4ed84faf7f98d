"""What a released version stored must always open. The files under stored/ are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT
from transformer.experiment import as_it_began
from transformer.experiment.inputs import Inputs
from transformer.presets import preset
from transformer.run import Run
from transformer.translate import Translator

STORED = ROOT / "tests/stored"


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def stored(request, cli):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("folder", ["run", "model"])
def test_a_stored_run_translates_as_it_did(stored, folder):
    expected = json.loads(Path("translations.json").read_text(encoding="utf-8"))
    for (source, (text, score)), (found,) in zip(
        expected.items(), Translator.load(folder).n_best(expected, 1), strict=True
    ):
        assert (found.text, found.score) == (text, pytest.approx(score, abs=1e-3)), source


def test_a_stored_fine_tuned_model_translates_as_it_did():
    expected = json.loads((STORED / "format-2/fine-tuned.json").read_text(encoding="utf-8"))
    assert Translator.load(STORED / "format-2/fine-tuned").translate(expected) == list(expected.values())


def test_a_stored_run_resumes_on_its_stored_data(stored, cli):
    result = cli("train", "--config", "run/run.json", "--data", "prepared", "--out", "run", "--steps", 302)
    assert "Resuming at step 300" in result.err
    assert cli("evaluate", "run", "--data", "prepared", "--weights", "last", "--json").json()["bleu"] > 90


@pytest.mark.parametrize("name", ["run/run.json", "run/vocab.json", "prepared/prepared.json", "prepared/vocab.json"])
def test_a_newer_format_is_refused(stored, cli, name):
    Path(name).write_text(json.dumps(json.loads(Path(name).read_bytes()) | {"format": 99}))
    assert f"{name} has format 99" in cli("evaluate", "run", "--data", "prepared", status=1).err


@pytest.mark.parametrize(("then", "asked", "now"), [("simplified", "simplified", "t2s"), (None, None, "mixed")])
def test_a_run_of_format_1_keeps_its_chinese_and_its_batches(cli, then, asked, now):
    path = shutil.copytree(STORED / "format-1/run", Path("run")) / "run.json"
    about = json.loads(path.read_bytes())
    about["config"] |= {"tgt": "zh", "script": then, "batch_tokens": 3125}
    path.write_text(json.dumps(about | {"data": {"dataset": "tatoeba-en-zh"}}))
    config = Inputs("tatoeba-en-zh").settle(as_it_began(preset("base", script=asked), Run("run")))
    assert (config.script, config.batch_tokens) == (Run("run").config.script, 3125) == (now, 3125)
