# Every target sets up what it needs in .venv. PYTHON chooses the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: demo test fuzz bench snapshots clean

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py $(ARGS)

# With a worker on each core, BLAS threads would only spin.
test: export OPENBLAS_NUM_THREADS := 1
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --dist loadfile $(ARGS)

fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.fuzz --programs 20000 $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/indexing.py $(ARGS)

snapshots: $(VENV)/.dev
	$(BIN)/python -m tests.snapshots

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Choose one with PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

# One stamp file for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
