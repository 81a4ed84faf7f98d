"""What a run chooses at its end, and what the same command does to a run that is finished."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import TINY
from transformer.datasets import load_dataset
from transformer.evaluation import evaluate
from transformer.experiment.closing import ALPHAS, LUCK
from transformer.run import Run
from transformer.run.weights import read_facts, read_tensors, weights_sha256
from transformer.translate import Translator

SHORT = ["train", "--data", "sample", "--out", "run", "--steps", 120, "--save-every", 20, *TINY, "d_model=64"]


def valid_bleu(translator, beam=None):
    return evaluate(translator, load_dataset("sample", "valid"), beam)[0].bleu


def digest(name):
    return weights_sha256(read_tensors(Run("run").path(name)))


def test_the_length_penalty_is_the_best_on_validation_unless_it_is_given(cli):
    unsure = [*SHORT, "muon_lr=0.004", "lr=0.005"]  # of where to stop, too
    cli(*unsure, "auto=alpha")
    translator, scores = Translator.load("run"), {}
    stored = translator.config.alpha
    for alpha in ALPHAS:
        translator.config = translator.config.replace(alpha=alpha)
        scores[alpha] = valid_bleu(translator)
    assert scores[stored] >= max(scores.values()) - LUCK > min(scores.values())
    assert "already finished" in cli(*unsure, "auto=alpha").err

    records = Path("run/metrics.jsonl").read_text().splitlines(keepends=True)
    Path("run/metrics.jsonl").write_text("".join(records[:-1]))  # as if killed before it chose
    assert "Chose alpha" in cli(*unsure, "auto=alpha").err
    cli(*unsure, "alpha=0.1")
    assert Run("run").config.alpha == 0.1


def test_an_average_is_used_only_if_no_worse_and_is_never_replaced_by_a_poorer_one(cli):
    cli(*SHORT, "average=6")
    assert valid_bleu(Translator.load("run", "average"), 1) < valid_bleu(Translator.load("run", "best"), 1)
    assert Run("run").weights_path().stem == "best"

    cli(*SHORT, "average=1")
    good = digest("average")
    assert Run("run").weights_path().stem == "average" and good == digest("best")
    cli(*SHORT, "average=6")
    assert digest("average") == good and read_facts(Run("run").path("average"))["steps"] == [120]
    assert "already finished" in cli(*SHORT, "average=6").err

    cli("average", "run", "--last", 5)  # which is not validated, until the next `train`
    assert Run("run").weights_path().stem == "best"
    Run("run").checkpoint_path(100).write_text("junk")
    assert "left out of the average" in cli(*SHORT, "average=3").err
    shutil.rmtree("run/checkpoints")
    assert "checkpoints are gone" in cli("average", "run", status=1).err


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + b"123456789")])
def test_resuming_mends_the_best_weights(cli, run, harm):
    shutil.move(run, "run")
    good = digest("best")
    harm(Run("run").path("best"))
    Path("run/checkpoints/step-0000050 (copy).safetensors").write_text("stray")
    assert "missing or damaged" in cli("train", "--config", "run/run.json", "--data", "sample", "--out", "run").err
    assert digest("best") == good


def test_fine_tuning_on_a_new_script_keeps_its_pairs_and_has_room_for_them(cli, run):
    pairs = [
        f"The tall man feeds dog {i}.\tВысокий мужчина сегодня вечером кормит собаку номер {i}." for i in range(40)
    ]
    Path("ru.tsv").write_text("\n".join(pairs), encoding="utf-8")
    assert (
        "Kept 38 of 40"
        in cli("train", "--init", run, "--train", "ru.tsv", "--tgt", "ru", "--out", "ru", "--steps", 1).err
    )
    assert Run("ru").config.extra_length > 70
