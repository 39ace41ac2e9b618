# `make help` lists the tasks. Each sets up .venv by itself.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
FROM ?= wheel
SECONDS = 60
CARGO := cargo --quiet
ENGINE := --manifest-path sim/engine/Cargo.toml
export VIRTUAL_ENV := $(VENV)
export PIP_CONSTRAINT := constraints.txt
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export PIP_QUIET := 1
# Cargo would look for the job server of a `make --jobs`, which is closed to it.
unexport MAKEFLAGS MFLAGS
# The tests start hundreds of processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
# .venv/fallback holds a `cc` for machines that have none.
WITH_VENV := PATH="$(VENV)/bin:$$PATH:$(VENV)/fallback"
# The engine then tells libFuzzer which branches an input took.
COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table trace-compares)

.PHONY: help demo test test-engine test-long lint lint-engine format boundary results check-results check-install fuzz validate benchmark clean prerequisites

help: ## List the tasks
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 20

demo: .venv/engine ## Run the study `demo` and print its tables
	@.venv/bin/isalab sweep demo

test: .venv/engine .venv/tools test-engine ## Run the tests
	.venv/bin/python -m pytest -q -n auto --dist worksteal -m "not long"

test-engine: .venv/base ## Run only the engine's own tests
	$(WITH_VENV) $(CARGO) test --locked $(ENGINE)

test-long: .venv/engine .venv/tools ## Run the slow tests, and the cases of which `make test` takes only a sample
	$(WITH_VENV) $(CARGO) test --locked $(ENGINE) -- --ignored
	.venv/bin/python -m pytest -q -n auto --dist worksteal -m long

lint: .venv/engine .venv/tools lint-engine ## Run the linters, the formatters' checks and mypy, and see that they miss no file
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	$(WITH_VENV) .venv/bin/python scripts/check_linted.py

lint-engine: .venv/base ## Run only rustfmt's check and clippy
	$(CARGO) fmt --check $(ENGINE)
	$(WITH_VENV) $(CARGO) clippy --locked $(ENGINE) --features python --all-targets -- -D warnings

format: .venv/tools ## Format all code
	.venv/bin/ruff format .
	$(CARGO) fmt $(ENGINE)

boundary: .venv/engine .venv/tools ## Write Python's side of the engine's types
	.venv/bin/python scripts/write_boundary.py

results: .venv/engine .venv/tools ## Regenerate results/, and the figures in the README and docs/
	rm -rf results/demo results/avr results/sparc results/riscv results/discover
	.venv/bin/isalab sweep demo --out results/demo --formats md,png
	.venv/bin/isalab sweep avr --out results/avr --formats md,png
	.venv/bin/isalab sweep sparc --out results/sparc --formats md,png
	.venv/bin/isalab sweep riscv --out results/riscv --formats md
	.venv/bin/isalab discover x25519 --core cortex-m3 --out results/discover
	rm results/discover/proposals.pdf results/discover/proposals.svg
	.venv/bin/python scripts/regenerate_plots.py

check-results: .venv/engine ## Measure again, and fail if a paper or a figure in the docs is out of date
	.venv/bin/python scripts/regenerate_plots.py --check

check-install: .venv/base ## Install FROM=wheel, sdist or git outside the checkout; run the demo and discover
	$(WITH_VENV) timeout --foreground 1800 bash scripts/check-install.sh $(FROM)

fuzz: .venv/engine .venv/tools ## Fuzz each of TARGETS (default: all) for SECONDS=60
	.venv/bin/python -m pip install atheris
	$(WITH_VENV) PYO3_BUILD_EXTENSION_MODULE=1 $(CARGO) rustc --locked $(ENGINE) --lib --features python --profile fuzz -- $(COVERAGE)
	.venv/bin/python tests/fuzz.py --seconds $(SECONDS) $(TARGETS)

validate: .venv/engine ## Measure the errors against gem5 and SimpleScalar
	.venv/bin/python scripts/validate.py

benchmark: .venv/engine ## Time isalab, and each peer that is set up
	.venv/bin/python scripts/benchmark.py

clean: ## Remove everything that was built
	rm -rf .venv out sim/engine/target sim/isalab/_engine*.so

prerequisites:
	@sh scripts/prerequisites.sh "$(PYTHON)"

.venv/base: pyproject.toml constraints.txt | prerequisites
	@echo "Setting up .venv" >&2
	@$(PYTHON) -m venv .venv
	@.venv/bin/python -m pip install maturin ziglang
	@mkdir -p .venv/fallback && cp scripts/zig-cc .venv/fallback/cc
	@touch $@

.venv/engine: .venv/base sim/engine/Cargo.toml sim/engine/Cargo.lock $(shell find sim/engine/src -name '*.rs')
	@echo "Building the engine, which takes about five minutes" >&2
	@$(WITH_VENV) maturin develop --quiet --release >&2
	@touch $@

.venv/tools: .venv/base requirements-dev.txt
	@echo "Installing the tools for tests" >&2
	@.venv/bin/python -m pip install --requirement requirements-dev.txt
	@touch $@
