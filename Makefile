PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin

# Most of torch is never imported, so modules are compiled on first use, and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test mypy pytest install lock

demo: install
	$(BIN)/regpipe register data/scan_a.ply data/scan_b.ply

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --jobs 2 mypy pytest

mypy: install
	$(BIN)/mypy

pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

install: $(VENV)/installed
	@sh scripts/system-libraries.sh $(BIN)/python

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[train,cluster,dev]'
	touch $@

# Pin the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet '.[train,cluster,dev]'
	build/lock/bin/pip freeze --exclude regpipe | sed 's/+cpu$$//' > constraints.txt
