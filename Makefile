PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests start many processes, which would each compile the source. They also wait on servers, so four fill two cores.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 4 --dist worksteal
# cargo is among these so that the engine gets built once Rust is installed.
BUILD := pyproject.toml hatch_build.py engine/Cargo.toml $(wildcard engine/*.rs engine/src/*.rs) $(shell command -v cargo)

.PHONY: demo test test-slow bench power results lint contracts check-contracts

demo: $(VENV)/.installed
	$(BIN)/trustlayer run

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow --durations 10

bench: $(VENV)/.installed-bench
	PATH="$$PATH:$(wildcard tests/clients/node_modules/@foundry-rs/anvil-*/bin)" $(BIN)/python -m benchmarks $(ONLY)

power: $(VENV)/.installed-dev contracts/node_modules
	PATH="$$PATH:$(abspath $(wildcard tests/clients/node_modules/@foundry-rs/forge-*/bin))" $(BIN)/python -m benchmarks.power $(ONLY)

results: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.results $(ONLY)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd engine && cargo fmt --check && cargo clippy --quiet --all-targets -- --deny warnings

# The artifacts are committed, so only these two need Node.js.
contracts: contracts/node_modules
	cd contracts && npm run --silent build

check-contracts: contracts/node_modules
	cd contracts && npm run --silent lint && npm run --silent check

contracts/node_modules: contracts/package.json
	cd contracts && npm install --ignore-scripts --no-audit --no-fund
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Trustlayer needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILD) | $(BIN)/pip
	@$(BIN)/python engine/install.py .
	@touch $@

$(VENV)/.installed-dev: $(BUILD) | $(BIN)/pip
	@$(BIN)/python engine/install.py '.[dev]'
	@touch $(VENV)/.installed $@

$(VENV)/.installed-bench: $(VENV)/.installed-dev
	@$(BIN)/python engine/install.py '.[dev,bench]'
	@touch $@
