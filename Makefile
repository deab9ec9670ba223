# Every target sets up what it needs in .venv. PYTHON chooses the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MYPY ?= $(BIN)/mypy
export PIP_DISABLE_PIP_VERSION_CHECK := 1
# Packages are compiled to bytecode as they are used, once, and not all of them as they install.
unexport PYTHONDONTWRITEBYTECODE
# xdist would start with the files that have the most tests. tests/conftest.py knows the slowest.
WORKERS := -n auto --dist loadfile --no-loadscope-reorder

PYTHONS ?= python3.11 python3.12 python3.13
MYPYS ?= mypy==2.0.0 mypy
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.15

.PHONY: demo test test-engines test-lowest test-newest test-bounds fuzz matrix bench snapshots clean

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py $(ARGS)

# With a worker on each core, BLAS threads would only spin. mypy runs while the workers start.
test: export OPENBLAS_NUM_THREADS := 1
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MYPY) & mypy=$$!; \
		$(BIN)/pytest -q $(WORKERS) --ignore tests/peers $(ARGS); tests=$$?; \
		wait $$mypy || { echo "mypy found errors. They are above."; exit 1; }; exit $$tests

# The tests beside PyTorch and JAX. These get an environment of their own, so that `make test`
# shows that nothing else needs them.
test-engines: export OPENBLAS_NUM_THREADS := 1
test-engines:
	$(MAKE) --silent VENV=build/engines build/engines/.peers
	build/engines/bin/pytest -q tests/peers $(ARGS)

# Our own source is typed against today's stubs, so mypy runs here only within the tests.
test-lowest: build/lowest.txt
	$(MAKE) test MYPY=true PYTHON=$(OLDEST_PYTHON) VENV=build/lowest PIP_OPTIONS='--constraint $<'

# From nothing each time, so that pip picks today's releases.
test-newest:
	rm -rf build/newest
	$(MAKE) test PYTHON=$(NEWEST_PYTHON) VENV=build/newest

fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.fuzz --programs 20000 $(ARGS)

# All the tests of fusion with bounds checks in the generated kernels. `make test` does some so.
test-bounds: $(VENV)/.dev
	$(BIN)/python -m pytest -q -p tests.fusion.bounds_checked tests/fusion $(ARGS)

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
			$$venv/bin/pytest -q $(WORKERS) tests/checker tests/fuzz tests/tools $(ARGS); \
		done; \
	done

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/indexing.py
	$(BIN)/python benchmarks/models.py
	$(BIN)/python benchmarks/operations.py
	$(BIN)/python benchmarks/zoo.py
	$(BIN)/python benchmarks/control.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/gradients.py

snapshots: $(VENV)/.dev
	$(BIN)/python -m tests.snapshots

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Choose one with PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

# Every lower bound of pyproject.toml, as a pin.
build/lowest.txt: pyproject.toml
	@mkdir -p build
	tr '"' '\n' < $< | sed -nE 's/^([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' > $@

# One stamp file for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile $(PIP_OPTIONS) --editable '.[$*]'
	@touch $@
