PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The pin is for these targets alone; pyproject.toml gives users a lower bound.
TORCH := torch==2.13.0

.PHONY: demo test

demo: $(VENV)/.installed
	$(BIN)/sslbench make-dataset front10 -o data/front10
	for model in chance xcorr-peak gcc-phat srp-phat; do \
		$(BIN)/sslbench evaluate $$model --data data/front10 -o results/$$model >/dev/null || exit; \
	done
	$(BIN)/sslbench compare results/chance results/xcorr-peak results/gcc-phat results/srp-phat

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) -e '.[dev]'
	touch $@
