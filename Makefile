PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint export lab docs install

demo: $(READY)
	$(BIN)/curriculum-sd study --out demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/nbdev-test --n-workers 2
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: $(READY)
	$(BIN)/nbdev-export

lab: $(READY)
	$(BIN)/jupyter lab --notebook-dir nbs --LabApp.default_url=/lab/tree/tutorials/1_your_folder.ipynb

docs: $(READY)
	@command -v quarto >/dev/null || { echo "make docs needs quarto on PATH: get it from https://quarto.org, or run 'conda install -c conda-forge quarto'."; exit 1; }
	$(BIN)/nbdev-docs
	$(BIN)/python .ci/tidy_site.py
	$(BIN)/nbdev-readme

install: $(READY)

$(READY): pyproject.toml settings.ini setup.py constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev,lab,dask]"
	touch $@
