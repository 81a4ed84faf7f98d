"""The notebooks run, and what is generated from them is up to date."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT

from docs.tools.generate import PAGES

NOTEBOOKS = sorted((ROOT / "nbs").glob("*.ipynb"))


def nbdev(command, *args, cwd=ROOT):
    environment = os.environ | {"MPLBACKEND": "agg"}
    done = subprocess.run(
        [Path(sys.executable).with_name(command), *args], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(notebook):
    assert "Success." in nbdev("nbdev_test", "--path", notebook, "--n_workers", "0")


def test_export_is_in_sync(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(ROOT / "settings.ini", tmp_path)
    nbdev("nbdev_export", cwd=tmp_path)
    nbdev("nbdev_clean", cwd=tmp_path)
    for pattern in ["transformer/*.py", "nbs/*.ipynb"]:
        fresh, committed = ({path.name: path.read_bytes() for path in root.glob(pattern)} for root in (tmp_path, ROOT))
        stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
        assert fresh and not stale, "run `make export`"


@pytest.mark.parametrize("page", PAGES)
def test_generated_pages_are_in_sync(page):
    assert (ROOT / page).read_text(encoding="utf-8") == PAGES[page](), "run `make export`"


def test_a_title_cell_holds_nothing_else():
    "The site would leave it out."
    for path in NOTEBOOKS:
        assert re.fullmatch(r"# .+\n\n> .+", nbformat.read(path, 4).cells[0].source), path.name


def test_imports_run_one_way():
    earlier = {"__version__"}
    for path in NOTEBOOKS:
        cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        for node in ast.walk(ast.parse("\n".join(cells))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "transformer":
                modules = set(node.module.split(".")[1:] or [alias.name for alias in node.names])
                assert modules <= earlier, f"{path.name} imports {modules}"
        earlier |= {cell.split()[-1] for cell in cells if cell.startswith("#| default_exp")}
