PYTHON ?= python3
# Parameters for `make tune`, as in: make tune ARGS='-P pipeline=bank'
ARGS ?=

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

RUN := .venv/bin/python -m
# Named after this folder, so that a moved or copied one installs itself again.
INSTALLED := .venv/installed-$(shell pwd | cksum | cut -d ' ' -f 1)

.PHONY: tune test lint install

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

# pip compiles on one core, and the libraries' own tests too. A few of their files do not compile.
define install
test -x .venv/bin/python || $(PYTHON) -m venv .venv
$(RUN) pip install --quiet --no-compile -c constraints.txt -e '$(PACKAGE)'
$(RUN) compileall -qq -j 0 -x /tests/ .venv/lib fairops || true
endef

$(INSTALLED): PACKAGE = .
$(INSTALLED): pyproject.toml constraints.txt
	$(install)
	touch $@

$(INSTALLED)-dev: PACKAGE = .[dev,cluster,postgres]
$(INSTALLED)-dev: pyproject.toml constraints.txt
	$(install)
	touch $(INSTALLED) $@
