BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup run test test-on-cluster test-off-cluster test-fast soak lint lock rbac

setup: $(INSTALLED)

$(INSTALLED): constraints.txt requirements.txt pyproject.toml
	@sh scripts/setup
	@touch $@

run: setup
	@$(BIN)/nightrig run $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Side by side, since the tests on the shared sandbox spend much of their time waiting for it.
test: setup
	@$(MAKE) --no-print-directory --jobs=2 --keep-going test-on-cluster test-off-cluster

test-on-cluster: setup
	$(BIN)/pytest -m 'shared_sandbox and not soak' --durations=10

# Its output comes in one piece, so that it does not mix with the other's.
test-off-cluster: lint
	@output=$$($(BIN)/pytest -m 'not shared_sandbox and not soak' --durations=10 2>&1); status=$$?; \
		printf '\n%s\n' "$$output"; exit $$status

test-fast: setup
	$(BIN)/pytest -m 'not cluster and not slow and not soak' $(ARGS)

soak: setup
	$(BIN)/pytest -m soak $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/alternatives.py)

lock:
	.tools/bin/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		requirements.txt --group dev --output-file constraints.txt

rbac: setup
	$(BIN)/python scripts/rbac.py
