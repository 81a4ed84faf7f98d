"""The tree of notebooks is the architecture, and imports run one way through it."""

import ast
import re
from importlib.util import resolve_name

from tests.helpers import NOTEBOOKS, ROOT

# Each row imports only from the rows above it, and the parts of one row do not import each other.
ORDER = """
    files
    config
    hardware sources
    datasets
    data
    corpus modern
    model
    train beam
    native cuda
    run
    pretrained
    translate
    evaluation
    plots
    experiment
    presets
    plans
    prepare
    comparison
    likelihood
    explorer
    sweep
    demo
    cli
    __main__
"""
ROW = {part: number for number, row in enumerate(ORDER.splitlines()) for part in row.split()}
BOOK = ["index", "00_data", "01_model", "02_train", "03_beam", "04_plots", "Training", "Test"]
MODULES = sorted(path for path in ROOT.glob("transformer/**/*.py") if path.name != "_modidx.py")


def imported_parts(path):
    "The parts of the package that a module imports from, at its top or inside a function."
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package) + "." if hasattr(node, "level") else ""
            for top, *rest in ((base + alias.name).split(".") for alias in node.names):
                yield from rest[:1] if top == "transformer" and rest != ["__version__"] else []


def test_imports_run_one_way():
    parts = {path: path.relative_to(ROOT).with_suffix("").parts[1] for path in MODULES}
    assert set(parts.values()) == {*ROW, "__init__"}
    edges = {(part, other) for path, part in parts.items() for other in imported_parts(path) if other != part}
    assert ("translate", "beam") in edges and not [(part, other) for part, other in edges if ROW[other] >= ROW[part]]


def test_the_book_is_alone_at_the_top_and_each_folder_introduces_its_notebooks():
    assert sorted(path.stem for path in ROOT.glob("nbs/*.ipynb")) == sorted(BOOK)
    for folder in {path.parent for path in NOTEBOOKS} - {ROOT / "nbs"}:
        first, *others = sorted(folder.glob("*.ipynb"))
        text = first.read_text(encoding="utf-8")
        assert f"`{folder.name}/`" in text and all(f"]({other.name})" in text for other in others), folder.name


def test_a_folder_exports_the_subpackage_of_its_name():
    for path in NOTEBOOKS:
        for module in re.findall(r"#\| default_exp ([\w.]+)", path.read_text(encoding="utf-8")):
            at_the_top = path.parent.name in ("nbs", "tools") or module == "__main__"
            assert module.rpartition(".")[0] == ("" if at_the_top else path.parent.name), path


def test_the_picture_is_the_tree():
    picture = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8").split("```")[1]
    assert set(re.findall(r"[├└]── (\w+)", picture)) == {
        p.relative_to(ROOT / "nbs").with_suffix("").parts[0] for p in NOTEBOOKS
    }


def test_the_package_requires_the_python_that_make_uses():
    assert f"min_python = {(ROOT / '.python-version').read_text()}" in (ROOT / "settings.ini").read_text("utf-8")
