"""The package works without its checkout, where an editable install would hide a missing part."""

import json
import os
import subprocess
import sys
import sysconfig
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.helpers import ROOT, TINY


@pytest.fixture
def shell(tmp_path):
    def run(*command, **options):
        environment = os.environ | {"PYTHONPATH": ""}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8", **options)

    run(sys.executable, "-m", "venv", "--without-pip", "env")
    return run


def install(shell, *args):
    shell(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--quiet", *args)


def wheel(shell, folder):
    shell(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", ROOT)  # by way of a source distribution
    return next(folder.glob("dist/*.whl"))


def use(shell, site):
    assert (site / "transformer/py.typed").exists() and not {"nbdev", "fastcore", "IPython"} & set(os.listdir(site))
    assert {path.relative_to(site) for path in site.glob("transformer/**/*.py")} == {
        path.relative_to(ROOT) for path in ROOT.glob("transformer/**/*.py")
    }
    command = "env/bin/transformer"
    shell(command, "train", "--data", "sample", "--out", "run", "--steps", "300", *TINY, "d_model=64", "compile=true")
    assert "Mädchen" in shell(command, "translate", "run", input="A girl sings today.\n")
    assert json.loads(shell(command, "evaluate", "run", "--data", "sample", "--json"))["bleu"] > 60
    assert "curves.png" in shell(command, "plot", "run")
    assert json.loads(shell(command, "info", "run", "--json"))["step"] == 300


def site_of(folder):
    return Path(sysconfig.get_path("purelib", vars={"base": folder / "env"}))


def link_requirements(of, site, seen, extra=""):
    "Put into `site` what `of` requires, and nothing else, as links to what is installed here."
    for wanted in map(Requirement, of.requires or []):
        if (not wanted.marker or wanted.marker.evaluate({"extra": extra})) and str(wanted) not in seen:
            seen.add(str(wanted))
            found = distribution(wanted.name)
            for top in {file.parts[0] for file in found.files} - {".."} - set(os.listdir(site)):
                (site / top).symlink_to(found.locate_file(top))
            for name in "", *wanted.extras:
                link_requirements(found, site, seen, name)


def test_the_wheel_works_with_only_the_libraries_that_it_requires(shell, tmp_path):
    install(shell, "--no-deps", wheel(shell, tmp_path))
    site = site_of(tmp_path)
    link_requirements(Distribution.at(next(site.glob("transformer-*.dist-info"))), site, set())
    use(shell, site)


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_alone_makes_it_work(source, shell, tmp_path):
    install(shell, wheel(shell, tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}")
    use(shell, site_of(tmp_path))
