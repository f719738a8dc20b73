PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-lowest lint docs bench bench-quick

demo: .venv/.base
	$(BIN)/spancast demo

test: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile -m slow

# Where the libraries' versions matter most: reading, time zones, model files, frames and HTTP.
LOWEST_TESTS := tests/readings tests/weather tests/history tests/intake tests/quality tests/forecasting tests/storage \
	tests/cli tests/operation tests/test_databases.py tests/test_working_days.py tests/fleet/test_in_python.py \
	tests/evaluation/test_prices.py tests/service/test_routes.py

test-lowest: .venv/lowest/.installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/numba .venv/lowest/bin/pytest -q -n 2 --dist loadfile \
		-m "not slow" $(LOWEST_TESTS)

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/mkdocs build

bench: .venv/.test .venv/.bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ONLY)

bench-quick: .venv/.serve
	$(BIN)/python -m benchmarks quick

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/lowest/.installed: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv .venv/lowest
	$(PYTHON) scripts/lowest_versions.py > .venv/lowest/requirements.txt
	.venv/lowest/bin/pip install --quiet --no-compile -r .venv/lowest/requirements.txt -e . \
		hypothesis openpyxl polars psutil pytest pytest-xdist
	touch $@

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
