PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Tests start many commands. Where Python may not cache bytecode, each would compile the source anew.
COMPILE := $(BIN)/python -m compileall -q __init__.py ledger domain projections tools

.PHONY: demo test lint docs counts bench

demo: .venv/installed
	@$(COMPILE)
	$(BIN)/evalledger demo

test: .venv/installed-dev
	@$(COMPILE)
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright

bench: .venv/installed
	@$(COMPILE)
	@PYTHONPATH=tests $(BIN)/python -m benchmark $(BENCH)

docs:
	$(BIN)/python -m evalledger.projections.report.rule_table > docs/rules.md
	$(BIN)/python -m evalledger.tools.cli.reference > docs/commands.md

# How many tests need the reference data. A run without that data reports this count.
counts:
	PYTHONPATH=tests $(BIN)/python -m support.not_run

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evalledger needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/installed
