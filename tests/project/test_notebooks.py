"""The notebooks run, and what is generated from them is up to date."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbdev.doclinks import nbglob

from docs.tools.generate import PAGES
from tests.helpers import NOTEBOOKS, ROOT, Forked, run_notebook


def nbdev(command, *args, cwd=ROOT):
    done = subprocess.run([Path(sys.executable).with_name(command), *args], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT / "nbs").with_suffix("")))
def test_notebook_runs(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    messages = Forked(tmp_path / "log", run_notebook, notebook).finish()
    assert "Success." in messages, messages


@pytest.mark.parametrize("command", ["nbdev_test", "nbdev-test"])
def test_the_command_tests_a_folder(command):
    output = nbdev(command, "nbs/config", "--do-print")
    assert "Success." in output and output.count("Completed") == len(list(ROOT.glob("nbs/config/*.ipynb")))


def test_as_many_notebooks_are_tested_as_exist():
    "Here, and by a bare `nbdev_test`. Each module names the notebook that made it, which is a third witness."
    (parameters,) = test_notebook_runs.pytestmark
    tested, by_nbdev = parameters.args[1], nbglob(ROOT / "nbs", as_path=True)
    exist = [
        Path(folder, name)
        for folder, _, names in os.walk(ROOT / "nbs")
        for name in names
        if name.endswith(".ipynb") and not folder.endswith(".ipynb_checkpoints")
    ]
    assert len(tested) == len(by_nbdev) == len(exist)
    for module in ROOT.glob("transformer/**/*.py"):
        for source in re.findall("File to edit: (.+ipynb)", module.read_text(encoding="utf-8")):
            assert (module.parent / source).resolve() in tested


def test_export_is_in_sync(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    nbdev("nbdev_export", cwd=tmp_path)
    nbdev("nbdev_clean", cwd=tmp_path)
    for pattern in ["transformer/**/*.py", "nbs/**/*.ipynb"]:
        fresh, committed = (
            {p.relative_to(root): p.read_bytes() for p in root.glob(pattern) if ".ipynb_checkpoints" not in p.parts}
            for root in (tmp_path, ROOT)
        )
        stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
        assert fresh and not stale, "run `make export`"


@pytest.mark.parametrize("page", PAGES)
def test_generated_pages_are_in_sync(page):
    assert (ROOT / page).read_text(encoding="utf-8") == PAGES[page](), "run `make export`"


def test_a_title_cell_holds_nothing_else():
    "The site would leave it out."
    for path in NOTEBOOKS:
        assert re.fullmatch(r"# .+\n\n> .+", nbformat.read(path, 4).cells[0].source), path.name
