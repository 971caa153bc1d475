# Every target sets up what it needs: a virtual environment, and pinned programs under .tools/.
PYTHON ?= python3
BIN := .venv/bin
CLAUDE_VERSION := 2.1.358
CLAUDE := .tools/claude/node_modules/.bin/claude

.PHONY: demo test lint

demo: .venv/installed
	-@$(MAKE) --no-print-directory $(CLAUDE)
	@PATH="$(CURDIR)/$(dir $(CLAUDE)):$$PATH" $(BIN)/looppool demo

test: lint $(CLAUDE)
	$(BIN)/pytest -n 4

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@

$(CLAUDE):
	npm install --silent --no-package-lock --no-audit --no-fund --prefix .tools/claude \
		@anthropic-ai/claude-code@$(CLAUDE_VERSION)
