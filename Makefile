PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# A strict editable install is a tree of links under build/, which editors and type checkers can
# follow. It is made again whenever a folder of the source gains or loses a file.
EDITABLE = --quiet --config-settings editable_mode=strict --editable
FOLDERS = $(shell find data harness kernels learners sims -type d -not -name __pycache__)

.PHONY: run setup test lint docs bench-check peers

run: $(VENV)/.installed
	$(BIN)/fastcritic train mountain-car --episodes 500000 --seeds 2

setup: $(VENV)/.installed-dev

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -rfEs

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: setup
	$(BIN)/mkdocs build

bench-check: setup
	$(BIN)/python bench/check.py

peers: setup
	$(BIN)/python bench/experiments/compare.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(BIN)/pip install $(EDITABLE) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(FOLDERS) | $(BIN)/pip
	$(BIN)/pip install $(EDITABLE) '.[dev]'
	touch $@ $(VENV)/.installed
