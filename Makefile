# Every target sets up what it needs: a virtual environment, and pinned programs under .tools/.
PYTHON ?= python3
BIN := .venv/bin
# Most installed modules are never imported, so Python is left to compile those that are.
PIP := pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
NPM := npm install --silent --no-package-lock --no-audit --no-fund
PLUGINS := $(wildcard plugins/looppool-*)

CLAUDE := .tools/claude/node_modules/.bin/claude
CODEX := .tools/codex/node_modules/.bin/codex
PNPM := .tools/pnpm/node_modules/.bin/pnpm
TEMPORAL := .tools/temporal/bin/temporal
JEST := .tools/js/node_modules/.bin/jest
GO := .tools/go/bin/go
GH := .tools/forge/bin/gh
RUNNERS := $(JEST) $(GO) .tools/cargo
CONDA := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

# PYTHON matters only to a goal that has an environment to make, so it need not be given again.
NEEDED := $(shell sed -n 's/^requires-python = ">=\([0-9.]*\)"/\1/p' pyproject.toml)
FITS = import sys; print(sys.version_info >= tuple(map(int, "$(NEEDED)".split("."))))
FOUND = $(or $(shell $(PYTHON) --version 2>&1 | grep '^Python'),missing)
REQUIRE_PYTHON = $(if $(filter True,$(shell $(PYTHON) -c '$(FITS)' 2>/dev/null)),,$(error \
	looppool needs Python $(NEEDED) or newer, and $(PYTHON) is $(FOUND) \
	(name another: make PYTHON=python$(NEEDED))))

.PHONY: demo test core-tools test-core test-plugins coverage shortcuts lint docs bench soak .tools/browser .tools/cargo .tools/sandbox

demo: .venv/installed
	-@$(MAKE) --no-print-directory $(CLAUDE)
	@PATH="$(CURDIR)/$(dir $(CLAUDE)):$$PATH" $(BIN)/looppool demo

# The installs go side by side. The two suites do not, since each fills the machine.
test:
	$(if $(wildcard .venv/installed),,$(REQUIRE_PYTHON))
	$(MAKE) --jobs 3 --no-print-directory lint test-plugins core-tools
	$(MAKE) --no-print-directory test-core

core-tools: .venv/installed $(CLAUDE) $(PNPM) $(RUNNERS) $(GH) .tools/browser .tools/sandbox

test-core: core-tools
	$(BIN)/pytest -n 4 --dist worksteal --require-routes

# Measuring slows every test, so this is no part of `make test`, and each test is given longer.
coverage: core-tools
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -n 4 --dist worksteal --timeout 600
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# `make test` plays a selection of the proof's catalogue. This plays every case in every playbook.
shortcuts: .venv/installed $(RUNNERS)
	$(BIN)/pytest -n 4 --dist worksteal -m "" tests/proof/test_catalogue.py

test-plugins: .tools/plugins/installed $(CODEX) $(TEMPORAL) .tools/sandbox
	.tools/plugins/bin/mypy --cache-dir .tools/plugins/mypy $(PLUGINS:=/src)
	PATH="$(CURDIR)/$(dir $(CODEX)):$(CURDIR)/$(dir $(TEMPORAL)):$$PATH" \
		.tools/plugins/bin/pytest -n 4 --dist worksteal -c pyproject.toml plugins

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed $(CLAUDE)
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/picture.py $(CLAUDE)

bench: .venv/installed $(CLAUDE) .tools/others/installed
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/installed
	$(BIN)/python -m benchmarks soak

.venv/installed: pyproject.toml
	$(REQUIRE_PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/$(PIP) -e '.[dev]'
	touch $@

# The plugins have an environment of their own, so that the core is tested without them.
.tools/plugins/installed: pyproject.toml $(PLUGINS:=/pyproject.toml)
	$(REQUIRE_PYTHON)
	$(PYTHON) -m venv .tools/plugins
	.tools/plugins/bin/$(PIP) -e . $(PLUGINS:%=-e %) hatchling mypy pytest-timeout pytest-xdist
	touch $@

.tools/others/installed: benchmarks/others.txt
	$(REQUIRE_PYTHON)
	$(PYTHON) -m venv .tools/others
	.tools/others/bin/$(PIP) -r $<
	touch $@

$(CLAUDE):
	$(NPM) --prefix .tools/claude @anthropic-ai/claude-code@2.1.358

$(CODEX):
	$(NPM) --prefix .tools/codex @openai/codex@0.177.3

$(PNPM):
	$(NPM) --prefix .tools/pnpm pnpm@10.34.10

$(JEST):
	$(NPM) --prefix .tools/js jest@29.7.0 vitest@3.2.4

# Where these cannot be installed, their tests skip; under CI they fail.
$(TEMPORAL):
	-$(CONDA) $(CURDIR)/.tools/temporal temporalio-cli

$(GO):
	-$(CONDA) $(CURDIR)/.tools/go go-nocgo

$(GH):
	-$(CONDA) $(CURDIR)/.tools/forge gh=2.102.0 actionlint=1.7.12 jq

.tools/sandbox:
	-{ command -v bwrap && command -v socat; } \
		|| { apt-get update -qq && apt-get install -qq bubblewrap socat; } >/dev/null

# apt does one install at a time.
.tools/cargo: | .tools/sandbox
	-command -v cargo || { apt-get update -qq && apt-get install -qq cargo; } >/dev/null

.tools/browser: | .tools/cargo
	-command -v chromium || command -v google-chrome \
		|| { apt-get update -qq && apt-get install -qq --no-install-recommends chromium; } >/dev/null
