PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# uv installs the tests' many libraries five times as fast. It does not read pip's settings, so
# behind a mirror that only those name, run: make test INSTALL='$(PIP)'
INSTALL ?= $(PIP) uv && $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt
# Tests start many commands. Where Python may not cache bytecode, each would compile its imports anew.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: demo test lint docs counts record bench

demo: .venv/installed
	$(BIN)/evalledger demo

# With FULL=1, the long randomised and exhaustive tests have their full size.
test: .venv/installed-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright

bench: .venv/installed
	@PYTHONPATH=tests $(BIN)/python -m benchmark $(BENCH)

docs:
	$(BIN)/python -m evalledger.projections.report.rule_table > docs/rules.md
	$(BIN)/python -m evalledger.tools.cli.reference > docs/commands.md
	$(BIN)/python -m evalledger.projections.report.event_table > docs/events.md

# How many tests need the reference data. A run without that data reports this count.
counts:
	PYTHONPATH=tests $(BIN)/python -m support.not_run

# What this version stores, which every later one must open. It goes in tests/released.
record:
	PYTHONPATH=tests $(BIN)/python tests/released/record.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evalledger needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: __init__.py pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/installed-dev: __init__.py pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/installed
