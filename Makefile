PYTHON ?= python3
BIN := .venv/bin
RUN := scripts/scrubbed
LOCK := uv pip compile --quiet --generate-hashes --no-header --no-annotate --python-version 3.11

.PHONY: demo test test-fast test-kubernetes lint lock perf chaos simulate

demo: .venv/.installed
	$(RUN) $(BIN)/bench demo

# Without an engine or a browser their tests are skipped, except in CI, where they fail.
test: .venv/.installed
	$(RUN) $(BIN)/bench build || test -z "$$CI"
	$(RUN) scripts/chromium >/dev/null || test -z "$$CI"
	$(RUN) $(BIN)/pytest --numprocesses 3 $(ARGS)

# Skips every test that starts a process, so it needs no Docker, browser or Claude Code.
FAST := run/test_termination.py batch/test_queue.py scoring analysis store report
test-fast: .venv/.installed
	$(RUN) $(BIN)/pytest --fast -m "not slow" --quiet --numprocesses 2 $(FAST:%=tests/%) $(ARGS)

test-kubernetes: .venv/.installed
	$(RUN) scripts/test-kubernetes $(ARGS)

perf chaos: .venv/.installed
	$(RUN) $(BIN)/python scripts/$@.py $(ARGS)

simulate: .venv/.installed
	$(RUN) $(BIN)/python -m scripts.simulate $(ARGS)

.PHONY: docs docs-picture

# Run it after changing a command, a key or its description.
docs: .venv/.installed
	$(RUN) $(BIN)/python scripts/docs_reference.py

# Run it after changing how the report looks.
docs-picture: .venv/.installed
	$(RUN) $(BIN)/python scripts/docs_picture.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Run it after changing a dependency.
lock:
	$(LOCK) --universal pyproject.toml --all-extras --group dev -o requirements.txt
	$(LOCK) --python-platform linux images/harness.in --excludes images/harness.excluded -o images/harness.txt
	$(LOCK) --python-platform linux images/tools.in -o images/tools.txt

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(RUN) $(BIN)/python -m pip install --quiet --no-compile --require-hashes -r requirements.txt
	$(RUN) $(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
