"""The same command resumes a run, whatever stopped it."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import COMMAND, TINY, snapshot, write_lines

from transformer.run import Run


def state(cli, folder):
    facts = cli("info", folder, "--json").json()
    return facts["step"], facts["weights_sha256"]


def test_a_run_that_is_killed_or_interrupted_ends_in_the_same_weights(cli, corpus):
    command = ["train", *corpus, "--steps", "150", "--save-every", "7", *TINY, "log_every=1", "valid_every=40"]
    cli(*command, "--out", "unbroken")
    for stop, step in [(signal.SIGKILL, 20), (signal.SIGINT, 45), (signal.SIGTERM, 70)]:
        with subprocess.Popen([*COMMAND, *command, "--out", "broken"], stderr=subprocess.PIPE, text=True) as child:
            while not (Path("broken/run.json").exists() and len(Run("broken").records()) >= step):
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.005)
            child.send_signal(stop)
            assert ("Interrupted, and saved" in child.stderr.read()) == (stop != signal.SIGKILL)
    assert "Resuming at step" in cli(*command, "--out", "broken").err
    assert state(cli, "broken") == state(cli, "unbroken")
    assert [r["loss"] for r in Run("broken").records("train")] == [r["loss"] for r in Run("unbroken").records("train")]


@pytest.mark.parametrize("name", ["base", "en-zh"])
def test_a_larger_budget_continues_exactly(cli, corpus, name):
    command = ["train", "--preset", name, *corpus, *TINY]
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


def test_other_data_is_refused_but_other_line_ends_are_not(cli, corpus):
    command = ["train", *corpus, "--out", "run", "--steps", 2, *TINY]
    cli(*command)
    lines = Path("a.de").read_text(encoding="utf-8").splitlines()
    write_lines("a.de", [line + "\r" for line in lines])
    assert "already finished" in cli(*command).err
    write_lines("a.de", ["Anders.", *lines[1:]])
    assert "other training data" in cli(*command, status=1).err
