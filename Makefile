PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

OLDEST := .venv-oldest
CORE_TESTS := tests/automata tests/bounds tests/nerode/test_dfa.py tests/nerode/test_shift.py

.PHONY: demo test test-oldest lint docs check-wheel

demo: .venv/.demo
	$(BIN)/nerode demo --reports demo-output

# The tests start dozens of interpreters, which should not each compile the source.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-oldest: $(OLDEST)/.core
	NUMBA_CACHE_DIR=$(CURDIR)/$(OLDEST)/kernels $(OLDEST)/bin/python -m pytest $(CORE_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.docs
	rm -rf build/site build/doctrees
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

check-wheel: .venv/.dev
	tools/check_wheel.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[neural,plot]"
	touch $@

.venv/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[docs]"
	touch $@ .venv/.demo

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/.demo .venv/.docs

# Each lower bound in pyproject.toml becomes a pin. The tests' own tools are at their usual versions.
$(OLDEST)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(OLDEST)
	grep -E '^(aalpy|automata-lib|hypothesis|pytest)==' constraints.txt > $(OLDEST)/tools.txt
	sed '/^docs = /,$$d' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+,' | sed 's/>=/==/; s/,//' > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet -c $(OLDEST)/pins.txt -r $(OLDEST)/tools.txt --editable ".[plot]"
	touch $@
