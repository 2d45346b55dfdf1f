# Each target installs what it needs into .venv. The only prerequisites are Python 3.15 and make.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < (3, 15))'

.PHONY: demo test lint install install-dev

# make demo PORT=8080
demo: install
	$(BIN)/peerscope demo $(if $(PORT),--port $(PORT))

# make test ARGS="tests/app/store -x"
# Two processes of one thread each, because OpenMP is slow with more threads than cores.
test: install-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed
install-dev: .venv/.installed-dev

# An incomplete .venv, or one of an older Python, is replaced.
# torch is installed first, so that no other package's version range selects its build.
.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) $(CHECK_VERSION) || { echo "Python 3.15 or later is required. Select it with: make PYTHON=python3.15" >&2; exit 1; }
	@test -x $(BIN)/pip && $(BIN)/python $(CHECK_VERSION) || $(PYTHON) -m venv --clear .venv
	$(INSTALL) torch
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@
