# Both commands need only Python 3.11 or later, and keep what they install in .venv.
PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint

demo: $(VENV)/.base
	$(VENV)/bin/declsched compare examples/brighten.ll examples/brighten.licm.ll
	$(VENV)/bin/declsched compare examples/queue.spvasm examples/queue.code-sink.spvasm; test $$? = 1
	$(VENV)/bin/declsched repair examples/split-header.spvasm --diff
	$(VENV)/bin/declsched solve examples/complex.mir --objective cycles --machine examples/cortex-a55.machine.json --rename -o /dev/null

test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest -n auto

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-logo

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
