PYTHON ?= python3
BIN := .venv/bin
FLOORS := build/floors
FLOORS_TESTS := tests/runtime tests/tables tests/documents tests/workflow/test_table_index.py \
	tests/workflow/test_changing_index.py tests/workflow/test_folders.py tests/encoding/test_vector_columns.py \
	tests/cli/test_manners.py tests/cli/test_options.py tests/cli/test_search.py
ARM := build/arm
ARM_TESTS := tests/search/test_exactness.py tests/search/test_join.py tests/cluster/test_lloyd.py

.PHONY: demo test test-x86 test-arm docs floors lint benchmark

demo: .venv/.has-core
	$(BIN)/vecinos demo

# Many tests start a process, which would parse the source anew where bytecode is not kept.
test: .venv/.has-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n 2 --dist loadfile

test-x86: .venv/.has-dev
	$(BIN)/pytest -q -n 2 tests/search/on_x86.py

# Under emulation. It needs Debian's apt.
test-arm: $(ARM)/python
	$(ARM)/python -m pytest -q -p no:cacheprovider tests/search/on_arm.py tests/search/test_refinement.py $(ARM_TESTS)

docs: .venv/.has-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "To read and search it: $(BIN)/mkdocs serve"

floors: $(FLOORS)/.installed
	NUMBA_CACHE_DIR=$(abspath $(FLOORS))/kernels $(FLOORS)/bin/pytest -q -n 2 --dist loadfile $(FLOORS_TESTS)

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.has-peers
	$(BIN)/python -m benchmarks $(WORKLOADS)

.venv/.has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.has-%: .venv/.has-core
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

$(ARM)/python: tests/arm.sh .venv/.has-core
	tests/arm.sh $(ARM) $(BIN)/pip

# The oldest releases that pyproject.toml allows: each of its "name>=version" becomes a pin.
$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	sed -n 's/^ *"\([a-z0-9-]*\)>=\([0-9.]*\)",$$/\1==\2/p' pyproject.toml > $(FLOORS)/pins.txt
	$(FLOORS)/bin/pip install -q -c $(FLOORS)/pins.txt -e ".[documents]" openpyxl pandas pytest pytest-xdist xlwt
	touch $@
