# Every target sets up what it needs in .venv. PYTHON chooses the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1

PYTHONS ?= python3.11 python3.12 python3.13
MYPYS ?= mypy==2.0.0 mypy

.PHONY: demo test fuzz matrix bench snapshots clean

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

# The checker's tests, for each pair of an interpreter and a mypy, in an environment of its own.
matrix: export OPENBLAS_NUM_THREADS := 1
matrix:
	@set -e; for python in $(PYTHONS); do \
		version=$$($$python -c 'import sys; print(*sys.version_info[:2], sep=".")') || \
			{ echo "$$python does not run. Name others with PYTHONS=..."; exit 1; }; \
		venv=build/matrix/$$version; \
		$(MAKE) --silent PYTHON=$$python VENV=$$venv $$venv/.dev; \
		for mypy in $(MYPYS); do \
			$$venv/bin/python -m pip install --quiet --upgrade "$$mypy"; \
			echo "Python $$version, $$($$venv/bin/mypy --version)"; \
			$$venv/bin/pytest -q -n auto --dist loadfile tests/checker tests/fuzz tests/tools $(ARGS); \
		done; \
	done

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/indexing.py
	$(BIN)/python benchmarks/models.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/scaling.py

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
