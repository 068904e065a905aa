# Each target sets up .venv first, from the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark lock

demo: .venv/product
	$(BIN)/blindalign demo

test: .venv/everything
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make benchmark JOBS="all --repeat 3"
benchmark: .venv/everything
	$(BIN)/python benchmarks/run.py $(JOBS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock

.venv/product: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[train]'
	touch $@

.venv/everything: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable . --requirement pyproject.toml --all-extras --group dev
	touch $@ .venv/product
