PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# Spark starts its Python workers, and finds spark-submit, through PATH.
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint bench bench-scale quality

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python -m benchmarks.demo

# A test folder with a targets.mk needs more than Python and Java, and has its own target.
test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(patsubst %/targets.mk,--ignore %,$(wildcard tests/*/targets.mk))

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Delta and Iceberg are timed in the environment of `make test-lake`.
bench: install .venv-lake/installed .cache/lake-jars/installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	.venv-lake/bin/pip install --quiet psutil
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.exports
	$(BIN)/python -m benchmarks.boosting speed
	$(BIN)/python -m benchmarks.shell --rows 1000
	$(BIN)/python -m benchmarks.explaining --cases inspecting

bench-scale: install
	$(BIN)/python -m benchmarks.scale $(ARGS)

quality: install
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.quality $(ARGS)
	$(BIN)/python -m benchmarks.boosting quality
	$(BIN)/python -m benchmarks.explaining --cases distilling

-include tests/*/targets.mk
