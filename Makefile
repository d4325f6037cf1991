# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint stand-in aarch64 gpu-check

demo: .venv/runtime.installed
	$(BIN)/sealmatch demo

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The real PyCUDA over a stand-in for the driver. Building PyCUDA takes a few minutes, once.
stand-in: .venv/dev.installed build/stand-in/include/cuda.h
	$(BIN)/pytest tests/test_driver.py

build/stand-in/include/cuda.h: tests/stand_in/build.sh | .venv/dev.installed
	$< $(BIN)/python build/stand-in

# Needs Debian, qemu-user and micromamba. SEALS is a folder of NAME/N.png to compare on, beside the demo.
aarch64: .venv/dev.installed
	.ci/aarch64 $(BIN)/python $(SEALS)

# Needs an NVIDIA GPU, and the CUDA toolkit to build PyCUDA. DEVICE is cuda or tensorrt.
DEVICE ?= tensorrt
gpu-check: .venv/dev.installed
	$(BIN)/pip install --quiet --editable ".[$(DEVICE)]"
	$(BIN)/sealmatch warmup --device $(DEVICE)
	$(BIN)/sealmatch doctor
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks scan --device $(DEVICE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
