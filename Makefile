# Each target makes the virtual environment that it needs.
PYTHON ?= python3

.PHONY: demo test lint benchmarks

demo: .venv-demo/ready
	.venv-demo/bin/edgel demo

test: .venv/ready
	.venv/bin/edgel compile
	.venv/bin/pytest -n auto --dist worksteal

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

benchmarks: .venv/ready
	.venv/bin/python -m benchmarks

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[dev]"
	touch $@
