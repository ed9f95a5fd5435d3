# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
# A Jetson's TensorRT, OpenCV and NumPy come with JetPack, so there nothing is pinned and they stay in view.
ifneq ($(findstring tegra,$(shell uname -r)),)
VENV_FLAGS := --system-site-packages
else
PINS := --constraint constraints.txt
endif

# Ubuntu 22.04's pip would build with the system's old setuptools.
NEWER_PIP := $(BIN)/pip install --quiet 'pip>=23.1'

.PHONY: demo test lint bench dev

demo: .venv/.runtime
	$(BIN)/palm-edge demo

test: dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/mypy
	.ci/imports

bench: dev
	$(BIN)/pytest benchmarks

dev: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV_FLAGS) .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(NEWER_PIP)
	$(BIN)/pip install --quiet $(PINS) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(NEWER_PIP)
	$(BIN)/pip install --quiet $(PINS) --editable '.[dev]'
	touch $@
