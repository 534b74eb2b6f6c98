PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint requirements.lock

.PHONY: install run test lint bench lock

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "MiFi Lab needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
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

TEST_PROCESSES ?= 2
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadfile --no-loadscope-reorder

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx tsc

BENCHMARKS ?= environments updates grid presets workers dashboard hierarchy safety exchange
bench: .venv/.bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; echo; done

# Pins what is installed. The CUDA libraries are left to torch, which pins its own per platform.
lock: .venv/.bench
	$(BIN)/python -m pip freeze --exclude-editable --all --exclude pip \
		| grep -viE '^(nvidia-|cuda-|triton|#|-e)' | sed 's/+[a-z0-9]*$$//' > requirements.lock
