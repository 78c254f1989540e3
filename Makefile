PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed
# Only the device tests may see a GPU: the others check a CPU's results bit for bit.
ON_CPU := CUDA_VISIBLE_DEVICES=
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint export lab docs install

demo: $(READY)
	$(BIN)/curriculum-sd study studies/demo.toml --out demo

test: $(READY)
	$(ON_CPU) OMP_NUM_THREADS=1 $(BIN)/nbdev-test --n-workers 2
	$(ON_CPU) OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --ignore tests/test_device.py
	$(BIN)/pytest tests/test_device.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

export: $(READY)
	$(BIN)/nbdev-export

lab: $(READY)
	$(BIN)/jupyter lab --allow-root --notebook-dir nbs --LabApp.default_url=/lab/tree/tutorials/1_photos.ipynb

docs: $(READY)
	@command -v quarto >/dev/null || { echo "make docs needs quarto on PATH: get it from https://quarto.org, or run 'conda install -c conda-forge quarto'."; exit 1; }
	rm -rf _proc  # its pages would keep docstrings that have changed
	PYTHONPATH="$(CURDIR)" $(BIN)/nbdev-docs
	PYTHONPATH="$(CURDIR)" $(BIN)/nbdev-readme
	PYTHONPATH="$(CURDIR)" $(BIN)/python .ci/tidy_site.py
	@echo "Read it with: python3 -m http.server --directory _docs"

install: $(READY)

$(READY): pyproject.toml settings.ini setup.py constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev,lab,dask]"
	touch $@
