PYTHON ?= python3
BIN := .venv/bin
DEMO := --data logs/generated-batteries.jsonl --domain battery

.PHONY: setup demo paper pipelines test lint pytest

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python examples/generate_batteries.py logs/generated-batteries.jsonl
	$(BIN)/whichfacts selectors $(DEMO) -k 2 --selector paths --selector bm25 --selector semantic --selector random
	$(BIN)/whichfacts budget $(DEMO) --model smollm2-135m --prompt examples/short-answer.txt --max-tokens 24 --encoder none --out logs/budget-demo

paper: setup
	$(BIN)/whichfacts study --model smollm2-135m --data demo --limit 16 --preset replication --out logs/demo

# The examples against the real libraries, which are too many to install for every test run.
pipelines:
	$(PYTHON) -m venv .pipelines
	.pipelines/bin/pip install --quiet pytest lightrag-hku graphrag langchain-core llama-index-core
	.pipelines/bin/pip install --quiet ./packages/whichfacts-prune
	.pipelines/bin/pytest --config-file /dev/null --rootdir examples/tests examples/tests

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/inspect-evals-lint --all --output-format github

# Many tests wait for a server or a process, so there is a worker more than there are cores.
pytest: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal

# The linters use one core, so the tests run beside them.
test: setup
	$(MAKE) --no-print-directory --jobs 2 lint pytest
