# Each target first installs what it uses into .venv. PYTHON names the interpreter that creates it.
PYTHON ?= python3
VENV ?= .venv
# The extras that `make install`, `make lint` and `make test` install.
EXTRAS ?= pipeline,cluster,odeformer,peers,docs,dev
HOST ?= 127.0.0.1
PORT ?= 5000

BIN := $(VENV)/bin
# One stamp file for each set of extras.
CORE_STAMP := $(VENV)/installed-core
PIPELINE_STAMP := $(VENV)/installed-pipeline
DOCS_STAMP := $(VENV)/installed-docs
EXTRAS_STAMP := $(VENV)/installed-$(or $(EXTRAS),core)
COMMA := ,
export PATH := $(abspath $(BIN)):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export DVC_NO_ANALYTICS := true

.PHONY: run repro ui test kernels lint docs install constraints

run: $(PIPELINE_STAMP) data/examples
	$(BIN)/dvc repro vanderpol_discover wake_auto_fixed
	@$(BIN)/python -m verode.studies vanderpol.discover.print_summary
	@$(BIN)/python -m verode.studies field_discovery.fixed.print_summary

repro: $(PIPELINE_STAMP) data/examples
	$(BIN)/dvc repro

ui: $(CORE_STAMP)
	$(BIN)/python -m verode.tracking --host $(HOST) --port $(PORT)

test: $(EXTRAS_STAMP)
	$(MAKE) --no-print-directory --jobs 2 lint kernels docs
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# One discovery fills numba's cache while the linters run, so that each test process need not compile.
kernels: $(PIPELINE_STAMP) data/examples
	$(BIN)/verode discover data/examples/pendulum.csv --no-track --out build/pendulum

lint: $(EXTRAS_STAMP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site in build/manual, with the API reference. A broken link or docstring fails it.
docs: $(DOCS_STAMP)
	$(BIN)/mkdocs build --strict

install: $(EXTRAS_STAMP)

# Only when missing: a pull stops at any file that a user has added to the directory that data.dvc tracks.
data/examples: | $(PIPELINE_STAMP)
	$(BIN)/dvc pull data.dvc

# odeformer pins an old SymPy that it does not need, so its dependencies come from the extra of that name.
$(VENV)/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(filter-out [core],[$*])"
	$(if $(findstring odeformer,$*),$(BIN)/pip install --quiet --constraint constraints.txt --no-deps odeformer)
	touch $@ $(addprefix $(VENV)/installed-,core $(subst $(COMMA), ,$*))

# Pin what .venv holds now. Local version labels such as +cpu go, so that any build of that release fits.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
