PYTHON ?= python3
# Parameters for `make tune`, as in: make tune ARGS='-P pipeline=bank'
ARGS ?=

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

RUN := .venv/bin/python -m
INSTALLER ?= $(RUN) pip install
# Named after this folder, so that a moved or copied one installs itself again.
INSTALLED := .venv/installed-$(shell pwd | cksum | cut -d ' ' -f 1)

.PHONY: tune test lint install install-dev

tune: $(INSTALLED)
	$(RUN) mlflow run . -e tune --env-manager local $(ARGS)

test: $(INSTALLED)-dev
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	.venv/bin/lint-imports

install: $(INSTALLED)

install-dev: $(INSTALLED)-dev

$(INSTALLED): pyproject.toml constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	$(INSTALLER) --quiet -c constraints.txt -e .
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(INSTALLER) --quiet -c constraints.txt -e '.[dev,cluster,postgres]'
	touch $@
