PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test setup export

demo: setup  ## Train on Multi30k for two minutes, then score, translate and plot
	$(BIN)/transformer demo

test: setup  ## Lint, check types, and run every notebook and test
	$(BIN)/ruff check --extend-exclude transformer .
	$(BIN)/ruff format --check --exclude transformer,README.md .
	$(BIN)/ruff check --select F transformer
	$(BIN)/mypy
	$(BIN)/pytest

setup: .venv/.installed  ## Make .venv and install everything into it

export: setup  ## Regenerate transformer/ and README.md from the notebooks
	$(BIN)/ruff format --exclude transformer,README.md .
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export
	$(BIN)/python tests/readme.py

.venv/.installed: settings.ini setup.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,xlsx,parquet,ctranslate2]'
	touch $@
