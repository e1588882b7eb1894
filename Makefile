PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := pytest -q -n auto --maxprocesses 4 --dist worksteal
CONDA ?= micromamba
COMPILED ?= .venv-compiled

.PHONY: demo test test-compiled install

demo: install
	$(BIN)/mmdg demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

# The same tests beside a compiled mmcv, as existing users of MMDetection have it.
test-compiled: $(COMPILED)/.installed
	OMP_NUM_THREADS=1 $(COMPILED)/bin/$(PYTEST)

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 10) else "mmdg needs Python 3.10 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable ".[stack,dev]"
	@# The stack asks for OpenCV's desktop build, which needs libGL. A server without it gets the headless one.
	$(BIN)/python -c "import cv2" 2>/dev/null || $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

$(COMPILED)/.installed: pyproject.toml
	test -x $(COMPILED)/bin/pip || $(CONDA) create -y -p $(abspath $(COMPILED)) -c conda-forge \
		python=3.10 "mmcv=2.1.0=cpu*" mmdet=3.3.0 mmengine torchvision pip
	$(COMPILED)/bin/pip install --editable ".[dev]" openmim==0.3.9 "setuptools>=77,<81"
	touch $@
