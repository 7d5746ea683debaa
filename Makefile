PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(PYTHON) -m venv .venv && $(BIN)/pip install --constraint constraints.txt --editable

.PHONY: run test test-slow lint

run: .venv/installed
	$(BIN)/gcnflow run digits

test: .venv/developing
	$(BIN)/pytest -m "not slow"

test-slow: .venv/developing
	$(BIN)/pytest -m slow

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/developing: pyproject.toml constraints.txt
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
