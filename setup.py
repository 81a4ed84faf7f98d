"""Builds the package that settings.ini describes."""

from configparser import ConfigParser
from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

root = Path(__file__).parent
parser = ConfigParser()
parser.read(root / "settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
name = settings["lib_name"]

setup(
    name=name,
    version=run_path(str(root / name / "__init__.py"))["__version__"],
    description=settings["description"],
    long_description=(root / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=settings["author"],
    keywords=settings["keywords"],
    python_requires=f">={settings['min_python']}",
    package_data={name: ["py.typed"]},
    packages=find_packages(include=[name, f"{name}.*"]),
    install_requires=settings["requirements"].split(),
    extras_require={
        key.removesuffix("_requirements"): value.split()
        for key, value in settings.items()
        if key.endswith("_requirements")
    },
    entry_points={"console_scripts": settings["console_scripts"].split(), "nbdev": [f"{name}={name}._modidx:d"]},
)
