PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint results

demo: .venv/installed
	$(BIN)/python train_fdu.py --sample

test: .venv/installed
	$(BIN)/pytest tests/

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

results: .venv/installed-dev
	$(BIN)/python -m experiments.pages

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: requirements-dev.txt requirements-encoder.txt .venv/installed
	$(BIN)/pip install -r requirements-dev.txt
	touch $@
