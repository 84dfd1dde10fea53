# Needs only Python 3.11 or later, and make. Each target builds what it needs in .venv.
PYTHON ?= python3
OUT ?= runs/tea
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Most of the tests' time is compilation, which the workers and their subprocesses share.
PYTEST := JAX_COMPILATION_CACHE_DIR="$(CURDIR)/.jax_cache" $(BIN)/pytest --numprocesses=2 --dist=loadfile

# The accelerator's JAX where there is one. To choose by hand: `make run JAX='jax[cuda12]'`.
JAX ?= $(shell if nvidia-smi 2>/dev/null | grep -q 'CUDA Version: 12'; then echo 'jax[cuda12]'; \
	elif nvidia-smi -L >/dev/null 2>&1; then echo 'jax[cuda13]'; \
	elif grep -qsx 0x1ae0 /sys/bus/pci/devices/*/vendor && ls /dev/accel* /dev/vfio/[0-9]* 2>/dev/null | grep -q .; \
	then echo 'jax[tpu]'; else echo jax; fi)

.PHONY: run test test-fast test-all test-fast-and-slow lint docs

run: .venv/.run
	$(BIN)/python -m hrl_lang.examples.tea "$(OUT)-demos"
	$(BIN)/hrl-lang train --env=hrl_lang.examples.tea:Tea --demos="$(OUT)-demos" --out="$(OUT)"

# Side by side, since the type checker keeps only one core busy.
test: .venv/.test
	$(MAKE) --jobs=2 --keep-going lint test-fast

test-fast: .venv/.test
	$(PYTEST) -m "not slow"

test-all: .venv/.test-all
	$(MAKE) --jobs=2 --keep-going lint test-fast-and-slow

test-fast-and-slow: .venv/.test-all
	$(PYTEST) --no-loadscope-reorder

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.test
	$(BIN)/python docs/generate_reference.py > docs/reference.md

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "hrl-lang needs Python 3.11 or later; try `make PYTHON=python3.11`.")'
	$(PYTHON) -m venv .venv

.venv/.run: setup.py constraints.txt | $(BIN)/python
	@echo "Installing into .venv ..."
	$(INSTALL) --editable . "$(JAX)"
	@touch $@

.venv/.test: setup.py constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools ..."
	$(INSTALL) --editable ".[test]"
	@# Craftax's pygame and MiniGrid's pygame-ce write the same files. The second serves both.
	$(BIN)/python -m pip uninstall --quiet --yes pygame
	$(INSTALL) --force-reinstall --no-deps pygame-ce
	@touch $@

.venv/.test-all: .venv/.test
	@echo "Installing PyTorch and Transformers into .venv ..."
	$(INSTALL) --editable ".[llm]"
	@touch $@
