PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test install lock

demo: install
	$(BIN)/regpipe register data/scan_a.ply data/scan_b.ply

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

install: $(VENV)/installed
	@sh scripts/system-libraries.sh $(BIN)/python

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train,cluster,dev]'
	touch $@

# Pin the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet '.[train,cluster,dev]'
	build/lock/bin/pip freeze --exclude regpipe | sed 's/+cpu$$//' > constraints.txt
