BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint requirements.lock

# BlueSky has no wheels for Python 3.14 yet, and torch has none for Intel Macs.
SUITS := -c 'import os, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14) \
	or (sys.platform, os.uname().machine) == ("darwin", "x86_64"))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name $(SUITS) 2>/dev/null && echo $$name && break; done)
NEEDS := MiFi Lab needs Python 3.11, 3.12 or 3.13, on Linux or a Mac with Apple silicon. \
	Install one, or name it: make PYTHON=/path/to/python3.13

# On Linux, PyPI's torch brings 3 GB of CUDA libraries, which only a machine with a GPU needs.
ifeq ($(shell uname)$(shell command -v nvidia-smi),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif

.PHONY: install run test test-slow test-lowest lint bench lock

install: .venv/.installed

$(BIN)/python:
	@$(or $(PYTHON),false) $(SUITS) || { echo '$(NEEDS)' >&2; false; }
	$(PYTHON) -m venv --clear .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing torch from $(or $(TORCH_INDEX),PyPI). A build with CUDA is a download of 3 GB."
	$(if $(TORCH_INDEX),$(INSTALL) --no-deps --retries 1 --extra-index-url $(TORCH_INDEX) torch)
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q mifi backend client migrations worker
	touch $@

.venv/.bench: .venv/.installed
	$(INSTALL) --editable '.[bench]'
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

run: install
	$(BIN)/mifi up --demo

# One more than two cores, as many tests wait for a lease or a poll.
TEST_PROCESSES ?= 3
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest \
	--numprocesses $(TEST_PROCESSES) --dist loadfile --no-loadscope-reorder
test: install
	$(PYTEST) -m 'not slow'

test-slow: install
	$(PYTEST) -m slow

# The core of the suite, with every `>=` of pyproject.toml taken as `==`.
LOWEST := build/lowest
CORE := tests/spec tests/formats tests/store tests/exchange tests/hierarchy/test_rollouts.py \
	$(patsubst %,tests/%.py,analysis/test_figures analysis/test_curve_figures \
	analysis/test_outcome_figures analysis/test_statistics api/test_exchange \
	api/test_results api/test_studies cli/test_commands learning/test_engines \
	learning/test_updates_match_sb3 sector/test_environments sector/test_simulators worker/test_lab)
test-lowest: | $(BIN)/python
	$(BIN)/python -m venv --clear $(LOWEST)
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z-]+\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install uv
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable '.[dev]'
	OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/pytest $(CORE)

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx tsc
	npm run --silent check-vendor

BENCHMARKS ?= environments airspace updates beside_release own_environments grid presets workers idle_cores dashboard library stress hierarchy safety exchange paper verdicts on_conflict
bench: .venv/.bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; echo; done

# Pins what is installed. The CUDA libraries are left to torch, which pins its own per platform.
lock: .venv/.bench
	$(BIN)/python -m pip freeze --exclude-editable --all --exclude pip \
		| grep -viE '^(nvidia-[^m]|cuda-|triton|#|-e)' | sed 's/+[a-z0-9]*$$//' > requirements.lock
