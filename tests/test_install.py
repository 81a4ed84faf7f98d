"""The package works without its checkout. `make install-check` sets PYTHON and TORCH to the versions to try."""

import json
import os
import subprocess
import sys

import pytest
from conftest import ROOT, TINY

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_empty_environment_trains_translates_and_evaluates(source, tmp_path):
    def run(*command, **options):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": ""}
        environment = None if "pip" in command else environment  # pip may keep its own cache
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8", **options)

    package, python, command = f"git+{ROOT.as_uri()}", tmp_path / "env/bin/python", tmp_path / "env/bin/transformer"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # by way of a source distribution
        (package,) = tmp_path.glob("dist/*.whl")
    run(os.environ["PYTHON"], "-m", "venv", "env")
    run(python, "-m", "pip", "install", "--quiet", f"torch=={os.environ['TORCH']}")
    run(python, "-m", "pip", "install", "--quiet", package)
    installed = {each["name"].lower() for each in json.loads(run(python, "-m", "pip", "list", "--format=json"))}
    assert "transformer" in installed and not installed & {"nbdev", "fastcore", "ipython", "jupyter_core", "jupyterlab"}
    assert list(tmp_path.glob("env/lib/*/site-packages/transformer/py.typed"))

    for how in "compile=false", "compile=true":
        run(command, "train", "--data", "sample", "--out", how, "--steps", "400", *TINY, "d_model=64", how)
        assert "Mädchen" in run(command, "translate", how, input="A girl sings today.\n")
        assert json.loads(run(command, "evaluate", how, "--data", "sample", "--json"))["bleu"] > 60
    assert "curves.png" in run(command, "plot", how)
    assert json.loads(run(command, "info", how, "--json"))["step"] == 400
