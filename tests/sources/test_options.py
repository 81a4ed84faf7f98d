"""`--encoding` and `--columns` for one file or for all, and outputs into folders that exist."""

import json
import os
import subprocess
from pathlib import Path

import psutil

from tests.helpers import COMMAND, write_lines
from transformer.corpus import Corpus

LANGUAGES = ["--src", "en", "--tgt", "de"]


def test_each_file_has_its_own_encoding_and_columns(cli):
    Path("old.csv").write_bytes("Füße;Feet\nGröße;Size\n".encode("cp1252"))
    write_lines("new.tsv", ["Sweet\tSüß"])
    command = [
        "prepare",
        "--train",
        "old.csv",
        "--valid",
        "new.tsv",
        *LANGUAGES,
        "--out",
        "out",
        "--columns",
        "old.csv=2,1",
    ]
    assert "--encoding FILE=cp1252" in cli(*command, "--encoding", "cp1252", status=1).err
    cli(*command, "--encoding", "old.csv=cp1252")
    corpus = Corpus.open(Path("out"))
    assert corpus.report["first_pair"] == ["Feet", "Füße"] and corpus.valid == [("Sweet", "Süß")]


def test_the_lines_before_a_bad_byte_are_answered(run):
    done = subprocess.run([*COMMAND, "translate", run], input=b"A girl sings.\n" * 5 + b"\xff\n", capture_output=True)
    assert len(done.stdout.splitlines()) == 5 and b"line 6" in done.stderr and done.returncode == 1


def test_the_current_folder_is_filled_and_not_replaced(cli):
    cli("prepare", "--data", "sample", "--out", ".")
    assert os.path.exists(os.getcwd()) and json.loads(Path("prepared.json").read_bytes())["report"]["kept"]


def test_workers_end_with_a_killed_parent(tmp_path):
    program = "import time; from transformer.corpus.encoding import _workers\nwith _workers(2) as each: "
    program += "list(each(abs, [1, 2])); print(flush=True); list(each(time.sleep, [99, 99]))"
    with subprocess.Popen([COMMAND[0], "-c", program], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    assert len(workers) >= 2
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 20)[1])
