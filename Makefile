# Each target makes the virtual environment that it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: train test test-windows test-aarch64 test-colab test-pyodide lint benchmark pictures

train: $(VENV)/.has-minigrad
	$(BIN)/minigrad train $(ARGS)

test: $(VENV)/.has-tests
	$(BIN)/pytest --numprocesses auto $(ARGS)

# These set up outside the checkout, and need Debian or Ubuntu, and micromamba.
test-windows test-aarch64 test-colab: test-%:
	.ci/emulate $* $(ARGS)

# Installs the wheel in Pyodide, and tests it there. It needs node and npm.
test-pyodide: $(VENV)/.has-tests
	$(BIN)/python tests/pyodide/check.py $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy minigrad models

# With MNIST=path/to/mnist.npz, nothing is downloaded.
benchmark: $(VENV)/.has-peers
	$(BIN)/python tests/benchmarks/everything.py $(if $(MNIST),--mnist $(MNIST))

pictures: $(VENV)/.has-browser
	$(BIN)/python docs/pictures/regenerate.py

$(VENV)/.has-minigrad: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

# The extras of pyproject.toml.
$(VENV)/.has-%: $(VENV)/.has-minigrad
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
