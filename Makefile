PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := $(firstword $(wildcard $(BIN)/python) $(PYTHON))
export PATH := $(BIN):$(PATH)

.PHONY: demo test setup export bench gpu-check

demo: setup  ## Train on Multi30k for two minutes, then score, translate and plot
	$(BIN)/transformer demo

test: setup  ## Lint, check types, and run every notebook and test
	$(BIN)/ruff check --extend-exclude transformer .
	$(BIN)/ruff format --check --exclude transformer,README.md .
	$(BIN)/ruff check --select F transformer
	$(BIN)/mypy
	$(BIN)/pytest

bench: setup .venv-peers/.installed  ## Time us against the peers; BENCH=--help lists the parts and options
	$(BIN)/python -m benchmarks $(BENCH)

gpu-check:  ## The GPU tests, the Training notebook and the GPU benchmarks, with what is installed and no network
	$(INSTALLED) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no CUDA GPU")'
	PYTHONPATH=$(CURDIR) $(INSTALLED) -m pytest tests/test_gpu.py 'tests/test_notebooks.py::test_notebook_runs[Training]'
	$(INSTALLED) -m benchmarks --device cuda $(BENCH)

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
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,xlsx,parquet,ctranslate2,tensorboard,hub,widgets]'
	$(BIN)/python -c 'from transformer.native import machine; machine()'
	touch $@

.venv-peers/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
