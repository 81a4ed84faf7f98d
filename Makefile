# Not the python3 of .venv, which may be an older one that is about to be replaced.
PYTHON ?= $(or $(firstword $(filter-out $(CURDIR)/.venv/%,$(wildcard $(addsuffix /python3,$(subst :, ,$(PATH)))))),python3)
VERSION := $(shell cat .python-version)
PEERS_VERSION := 3.12# eole needs pyonmttok, which is built for no later Python
comma := ,
PORT ?= 8000
BIN := .venv/bin
INSTALLED := $(firstword $(wildcard $(BIN)/python) $(PYTHON))
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)

# Quarto builds the site: the one on your PATH, or else one that micromamba installs here.
QUARTO := $(if $(shell command -v quarto),,.quarto-env/.installed)
WITH_QUARTO := $(if $(QUARTO),micromamba run --prefix ./.quarto-env)

.PHONY: demo lab test setup export docs preview site-check install-check bench gpu-check

demo: .venv/.package  ## Train on Multi30k for two minutes, then score, translate and plot
	$(BIN)/transformer demo

lab: setup  ## Open the notebooks in JupyterLab
	$(BIN)/jupyter lab --ServerApp.root_dir=. nbs/index.ipynb $(LAB)

docs: .venv/.nbdev $(QUARTO)  ## Build the site into _docs/, from the stored outputs; no notebook is run
	rm -rf _proc _docs
	$(WITH_QUARTO) $(BIN)/nbdev-proc-nbs --n-workers 0
	$(WITH_QUARTO) quarto render _proc --no-execute --quiet
	mv _proc/_docs _docs

preview: docs  ## Serve the site at http://127.0.0.1:8000
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory _docs $(PORT)

site-check: setup docs  ## Drive the site and JupyterLab in Chromium, which must be on the PATH
	$(BIN)/pytest -m browser --numprocesses 2

install-check: setup  ## Install a wheel and a git clone into empty environments, and use them
	$(BIN)/pytest -m install

test: setup  ## Lint, check types, and run every notebook and test
	$(BIN)/ruff check --extend-exclude transformer .
	$(BIN)/ruff format --check --exclude transformer,README.md .
	$(BIN)/ruff check --select F transformer
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

bench: setup .venv-peers/.installed  ## Time us against the peers; BENCH=--help lists the parts and options
	$(BIN)/python -m benchmarks $(BENCH)

gpu-check:  ## The GPU tests, the Training notebook and the GPU benchmarks, with what is installed and no network
	$(INSTALLED) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no CUDA GPU")'
	PYTHONPATH="$(CURDIR)" $(INSTALLED) -m pytest tests/cuda 'tests/project/test_notebooks.py::test_notebook_runs[Training]'
	$(INSTALLED) -m benchmarks --device cuda $(BENCH)

setup: .venv/.tools  ## Make .venv and install everything into it

export: setup  ## Regenerate transformer/, README.md and docs/reference.md from the notebooks
	$(BIN)/ruff format --exclude transformer,README.md .
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export
	$(BIN)/python -m docs.tools.generate

.quarto-env/.installed:
	@command -v micromamba >/dev/null || { echo "Install Quarto (https://quarto.org), or micromamba to fetch it" >&2; exit 1; }
	micromamba create --yes --quiet --prefix ./.quarto-env --channel conda-forge quarto=1.9
	touch $@

.venv/.python-$(VERSION):
	@$(PYTHON) -c 'import sys; sys.version_info >= ($(subst .,$(comma),$(VERSION))) or sys.exit("Python $(VERSION) is needed: make PYTHON=python$(VERSION)")'
	$(PYTHON) -m venv --clear .venv
	touch $@

# The package alone, with the CPU engine compiled. This needs no C++ compiler.
.venv/.package: .venv/.python-$(VERSION) settings.ini setup.py constraints.txt
	$(INSTALL) --editable .
	$(BIN)/python -c 'from transformer.native import machine; machine()'
	touch $@

# nbdev alone, which is all that the site needs. Its commands also get the names that they had before nbdev 3.
.venv/.nbdev: .venv/.python-$(VERSION) constraints.txt
	$(INSTALL) nbdev
	cd $(BIN) && for command in nbdev-*; do ln -sf $$command $$(echo $$command | tr - _); done
	touch $@

# The extras, and the tools for notebooks and tests.
.venv/.tools: .venv/.nbdev .venv/.package
	$(INSTALL) --editable '.[dev,xlsx,parquet,ctranslate2,tensorboard,widgets]'
	$(INSTALL) opencc || echo 'OpenCC could not be built: it needs g++ and cmake. Only the setting script and its tests use it.' >&2
	touch $@

.venv-peers/.installed: benchmarks/requirements.txt
	PYENV_VERSION=$(PEERS_VERSION) python$(PEERS_VERSION) -m venv --clear .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
