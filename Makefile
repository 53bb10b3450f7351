# `make help` lists the targets. Each sets up what it needs, in .venv and .tools.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/hdl/bin:$(CURDIR)/.tools/s3/bin:$(PATH)
# Tests start many processes, and compiling the libraries in each takes seconds.
unexport PYTHONDONTWRITEBYTECODE
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

KERNELS := $(shell find core/kernels -name target -prune -o \( -name '*.rs' -o -name 'Cargo.*' \) -print)
# Folder by folder, so that the service that a folder's tests share is started once and then stopped.
PYTEST := pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: help demo test test-except-rust run-pytest test-long setup lint lint-except-rust pins simon depths clean

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

demo: .venv/.demo ## Run real jobs in process and on a service, on every backend; print the times
	@command -v verilator >/dev/null || scripts/conda-tools hdl verilator yosys || true
	@scripts/with-service python examples/demo.py

# The Rust checks need nothing installed, so they start while the rest is being fetched.
test: ## Lint, type-check and run every test that CI runs
	@$(MAKE) -j2 --keep-going test-except-rust idle-rust-checks

test-except-rust:
	@MAKEFLAGS= $(MAKE) setup
	@MAKEFLAGS= $(MAKE) -j2 --keep-going run-pytest idle-lint-except-rust

run-pytest:
	MAKEFLAGS= $(PYTEST)

# Makes a target in the processor time that the tests leave idle, and then shows its output.
idle-%:
	@output=$$(MAKEFLAGS= nice -n 19 $(MAKE) $* 2>&1) || status=$$?; \
		printf '\n%s\n' "$$output"; exit $${status:-0}

test-long: setup ## The tests that are too slow for CI
	$(PYTEST) -m long --timeout 0

setup: ## Install all that the tests need
	@$(MAKE) -j4 .venv/.dev .tools/.conda .tools/.system .tools/.node

lint: setup ## Every linter and type checker
	@$(MAKE) lint-except-rust rust-lint

lint-except-rust:
	ruff format --check
	ruff check
	mypy
	lint-imports
	@$(MAKE) lint-hdl lint-typescript lint-dashboard lint-competitors

# atheris is left free: its newest release has wheels for only some of the Pythons that it names.
pins: | .venv/bin/uv ## Move the Python packages that the tests use to their newest versions
	uv pip compile --quiet --upgrade pyproject.toml --all-extras --group dev --universal \
		--python-version 3.10 --no-emit-package atheris --no-annotate \
		--custom-compile-command 'make pins' --output-file constraints.txt

simon: .venv/.demo ## SIMON-64/128 on 2,048 encrypted blocks, all 44 rounds
	scripts/with-service --memory python examples/simon.py

depths: .venv/.demo ## How many products in a row each named set decrypts
	scripts/depths

clean: ## Remove all that the other targets installed or built
	git clean -fdX -e '!ciphermill-data/'

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet uv

# pynq has no wheels for the newest Pythons. The demo then runs without the overlay.
.venv/.demo: pyproject.toml $(KERNELS) | .venv/bin/uv
	@echo "Installing ciphermill; compiling its kernels takes a minute or two."
	@$(INSTALL) -e '.[fpga]' || $(INSTALL) -e .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt $(KERNELS) | .venv/bin/uv
	@command -v cargo >/dev/null || { echo "The tests need Rust: see https://rustup.rs"; exit 1; }
	$(INSTALL) -e '.[fpga,bench,postgres]' --group dev --constraints constraints.txt
	python -c 'from ciphermill_core.backends.native import NativeBackend; NativeBackend()'
	@touch $@ .venv/.demo

# With the interpreter's path fixed, the tests' own builds reuse the compiled kernels.
INSTALL := PYO3_PYTHON='$(CURDIR)/.venv/bin/python' \
	uv pip install --quiet --python .venv/bin/python --reinstall-package ciphermill

.tools/.conda:
	scripts/conda-tools hdl verilator yosys
	scripts/conda-tools s3 seaweedfs
	@touch $@

.tools/.system: scripts/system-packages
	scripts/system-packages
	@mkdir -p .tools && touch $@

NODE_LOCKS := $(addsuffix /package-lock.json,tests/seal/node clients/typescript tests/dashboard)
.tools/.node: $(NODE_LOCKS)
	for folder in $(dir $(NODE_LOCKS)); do npm ci --silent --prefix $$folder; done
	@mkdir -p .tools && touch $@

include $(wildcard */targets.mk */*/targets.mk */*/*/targets.mk)
