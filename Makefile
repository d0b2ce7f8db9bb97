# Every target sets up .venv by itself. It needs Python 3.11 or newer: `make PYTHON=python3.13 ...` picks one.
PYTHON ?= python3
INSTALL := .venv/bin/uv pip install --quiet --python .venv --constraint requirements.txt
NODE_TOOLS := tests/rigs/pages/node_modules

export EVALGATE_RIGS ?= $(HOME)/.cache/evalgate-rigs
export PATH := $(CURDIR)/.venv/bin:$(EVALGATE_RIGS)/bin:$(PATH)

.PHONY: demo test lint scripts pages pictures rigs local-judge requirements

# From prompts to a blocked pull request, on the example agent's scripted model.
demo: .venv/.installed
	VIRTUAL_ENV=$(CURDIR)/.venv examples/support/demo.sh

test: .venv/.installed-dev
	.venv/bin/pytest -n auto

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Lint and type-check the pages' scripts and styles. It needs npm.
scripts: $(NODE_TOOLS)
	cd evalgate/reports/templates && $(CURDIR)/$(NODE_TOOLS)/.bin/biome check --error-on-warnings $(ARGS)
	$(NODE_TOOLS)/.bin/tsc --project evalgate/reports/templates

# The pages in Chromium, or with EVALGATE_BROWSER=firefox in Firefox.
pages: scripts .venv/.installed-rigs
	.venv/bin/pytest tests/rigs/pages

# Take the docs' pictures of the pages again. The comment's needs an emoji font, such as fonts-noto-color-emoji.
pictures: .venv/.installed-rigs
	.venv/bin/python tests/rigs/pages/pictures.py docs/images

# The tests that need more than Python. tests/rigs/setup.sh installs their tools.
rigs: scripts .venv/.installed-rigs
	.venv/bin/pytest -n auto --dist loadfile --durations 10 tests/rigs --ignore tests/rigs/local_judge

# The judge and a played user against a real model on this machine.
local-judge: .venv/.installed-dev
	$(INSTALL) --editable '.[embeddings]'
	.venv/bin/pytest tests/rigs/local_judge

# Pin what the actions install, after a change to pyproject.toml. ARGS=--upgrade moves every pin.
requirements: .venv/bin/uv
	echo uv | .venv/bin/uv pip compile pyproject.toml - --output-file requirements.txt $(ARGS) \
		--quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements"

$(NODE_TOOLS): tests/rigs/pages/package.json
	cd $(@D) && npm install --no-audit --no-fund --loglevel error
	@touch $@

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv

.venv/.installed: pyproject.toml requirements.txt | .venv/bin/uv
	$(INSTALL) --editable '.[serve]'
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --group dev
	@touch $@

.venv/.installed-rigs: .venv/.installed-dev
	$(INSTALL) --group rigs
	@touch $@
