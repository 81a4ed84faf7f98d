"""The same command resumes a run, whatever stopped it."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers import COMMAND, TINY, Forked, process, snapshot, wait_until, write_lines
from transformer.__main__ import main
from transformer.experiment import train
from transformer.presets import preset
from transformer.run import Run
from transformer.run.progress import Progress


def state(cli, folder):
    facts = cli("info", folder, "--json").json()
    return facts["step"], facts["weights_sha256"]


def test_a_run_that_is_killed_again_and_again_ends_in_the_same_weights(cli, corpus):
    command = ["train", *corpus, "--steps", "150", "--save-every", "2", *TINY, "log_every=1", "valid_every=20"]
    cli(*command, "--out", "unbroken")
    rng, folder, torn_saves = random.Random(0), Path("broken"), 0

    def saved_step():
        return Progress.of(Run(folder)).step if (folder / "last.safetensors").exists() else 0

    for turn, stop in enumerate([signal.SIGKILL] * 8 + [signal.SIGINT, signal.SIGTERM]):
        before = saved_step()
        child = Forked("log", main, [*command, "--out", str(folder)])
        wait_until(child, lambda before=before: saved_step() > before)
        if turn % 2:
            wait_until(child, lambda: any(folder.glob(".last.*.partial")))
        else:
            time.sleep(rng.uniform(0, 0.03))
        os.kill(child.pid, stop)
        messages = child.finish()
        torn_saves += any(folder.rglob(".*.partial"))
        assert (f"Resuming at step {before}:" if before else "Starting") in messages
        assert ("Interrupted, and saved" in messages) == (stop != signal.SIGKILL)
    cli(*command, "--out", folder)
    assert torn_saves and state(cli, folder) == state(cli, "unbroken")
    assert [r["loss"] for r in Run(folder).records("train")] == [r["loss"] for r in Run("unbroken").records("train")]


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM] * 2], ids=["Ctrl-C", "two SIGTERMs"])
def test_an_interruption_loses_nothing(cli, signals):
    def interrupt(run):
        for number in signals if run.records()[-1]["step"] == 7 else []:
            signal.raise_signal(number)

    config = preset("quick", **dict(setting.split("=") for setting in TINY[1:-1]), auto=None, steps=12, log_every=1)
    with pytest.raises(KeyboardInterrupt):
        train(config, "stopped", data="sample", watch=interrupt)
    assert Progress.of(Run("stopped")).step == 8
    assert state(cli, train(config, "stopped", data="sample").folder) == state(
        cli, train(config, "whole", data="sample").folder
    )


@pytest.mark.parametrize("name", ["base", "en-zh"])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_larger_budget_continues_exactly(cli, corpus, name, compiled, two_threads):
    command = ["train", "--preset", name, *corpus, *TINY, f"compile={compiled}"]
    cli(*command, "--out", "whole", "--steps", 20)
    cli(*command, "--out", "halves", "--steps", 10)
    Path("halves").rename("moved")
    cli(*command, "--out", "moved", "--steps", 20, "--device", "cpu", "--set", "log_every=3")
    assert state(cli, "moved") == state(cli, "whole")


def test_a_finished_run_says_so_and_its_fine_tuning_command_works(cli):
    command = ["train", "--data", "sample", "--out", "run", "--steps", 3, *TINY]
    cli(*command)
    before = snapshot("run")
    message = cli(*command).err
    assert "already finished, at step 3" in message and snapshot("run") == before
    cli(*message.splitlines()[-1].split()[1:])
    assert Run("run-more").records("train")[0]["loss"] < Run("run").records("train")[0]["loss"]
    assert snapshot("run") == before
    assert Run("run-more").config.muon_lr == Run("run").config.muon_lr / 10

    cli(*command, "beam=2")
    assert Run("run").config.beam == 2 and state(cli, "run")[0] == 3

    shutil.rmtree("run")  # a fine-tuned run stands alone
    cli(*message.splitlines()[-1].split()[1:], "--steps", 5)
    assert state(cli, "run-more")[0] == 5


def test_a_full_disk_leaves_the_last_good_state(cli, corpus):
    command = ["train", "--preset", "base", *corpus, "--out", "run", *TINY]
    cli(*command, "--steps", 2)
    good, room = state(cli, "run"), Path("run/last.safetensors").stat().st_size - 100
    result = process(*command, "--steps", 4, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert result.status == 1 and "last.safetensors" in result.err and "Traceback" not in result.err
    assert state(cli, "run") == good and not list(Path("run").glob(".*partial"))
    assert "Resuming at step 2" in cli(*command, "--steps", 4).err


def test_two_trainers_cannot_share_a_folder(cli, corpus):
    command = ["train", *corpus, "--out", "run", "--steps", "100000", "--save-every", "5", *TINY]
    with subprocess.Popen([*COMMAND, *command], stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(first, Path("run/last.safetensors").exists)
            assert "another process is training" in cli(*command, status=1).err
        finally:
            first.kill()


def test_other_data_is_refused_but_other_line_ends_are_not(cli, corpus):
    command = ["train", *corpus, "--out", "run", "--steps", 2, *TINY]
    cli(*command)
    lines = Path("a.de").read_text(encoding="utf-8").splitlines()
    write_lines("a.de", [line + "\r" for line in [*lines, ""]])
    assert "already finished" in cli(*command).err
    write_lines("a.de", ["Anders.", *lines[1:]])
    assert "other training data" in cli(*command, status=1).err
