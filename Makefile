# Each target sets up what it needs in .venv. It takes Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet
BENCHMARKS ?= training wide processes estimators accuracy accuracy_linear robustness diagnosis \
	rate_finder instruments landscape watch formulas lab scaling interrupts \
	kills streaming cluster

.PHONY: demo test lint wheel bench

demo: .venv/.base
	$(BIN)/downslope fit sample:digits --hidden 64

# The test processes fill the cores, so other libraries' threads must not spin beside them.
test: .venv/.test
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: .venv/.base
	$(BIN)/python .ci/check_install.py

# A forced OpenBLAS kernel can halve the peers' speed, so none is forced here.
bench: .venv/.bench
	for name in $(BENCHMARKS); do \
		echo "## $$name"; \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/$$name.py || exit 1; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(PIP) --editable '.[test]'
	touch $@ .venv/.base

# The last three peers ask for versions of PyTorch and torchvision that they do not need.
.venv/.bench: .venv/.test
	$(PIP) --editable '.[bench]'
	$(PIP) --no-deps torch-lr-finder==0.2.2 loss-landscapes==3.0.6 loss-landscape-3d==0.1.3
	touch $@
