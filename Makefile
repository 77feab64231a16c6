# Every target but `lock` first builds .venv from the lock file if it has to. See BUILD.md.

LOCK := requirements.lock
BIN := .venv/bin
PRIVATE_UV := .venv-uv/bin/uv
UV := $(or $(shell uv --version >/dev/null 2>&1 && echo uv),$(PRIVATE_UV))
NEEDS_UV := $(filter $(PRIVATE_UV),$(UV))

# Written last and named after its inputs, so a half-built, stale or moved .venv does not have it.
BUILT := .venv/.built-$(firstword $(shell { pwd; cat $(LOCK) setup.py *.pth; } | cksum))

# -S below skips the .pth file, which prints a traceback in a .venv that has been moved.
IS_310 := -c 'import sys; sys.exit(sys.version_info[:2] != (3, 10))' >/dev/null 2>&1
BASE_PYTHON = $(shell for python in $(if $(PYTHON),"$(PYTHON)",$(CANDIDATES)); do \
	"$$python" $(IS_310) && "$$python" -S -c 'import sys; print(sys.executable)' && break; done)
CANDIDATES = $(BIN)/python python3.10 python3 \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.10*/bin/python \
	"$$(uv python find --system --no-python-downloads 3.10 2>/dev/null)"
REQUIRE_PYTHON = $(or $(BASE_PYTHON),$(error $(NO_PYTHON)))

define NO_PYTHON
Launchpad needs Python 3.10, and $(if $(PYTHON),PYTHON=$(PYTHON) is not that,none was found). Get it in one of these ways:
    uv python install 3.10
    pyenv install 3.10
    conda create -n agent57 -c conda-forge python=3.10 && conda activate agent57
Then run make again, with PYTHON=/path/to/python3.10 if it is somewhere else
endef

DEFAULT_TASK := --env random_coin --config small --set run.target_return=0.9
NAMES_A_TASK = $(filter --env --env=%,$(ARGS))$(findstring env.name=,$(ARGS))$(findstring .toml,$(ARGS))

.PHONY: install run quick test lint benchmark lock
.DELETE_ON_ERROR:

install: $(BUILT)

run: $(BUILT)
	$(BIN)/agent57 train $(if $(NAMES_A_TASK),,$(DEFAULT_TASK)) $(ARGS)

quick: $(BUILT)
	$(BIN)/python -m pytest --numprocesses 2 -m 'not slow' $(ARGS)

test: $(BUILT)
	$(BIN)/python -m pytest --numprocesses 3 $(ARGS)

lint: $(BUILT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy agent57_acme
	$(BIN)/lint-imports

benchmark: $(BUILT)
	$(BIN)/python -m benchmarks $(ARGS)

lock: | $(NEEDS_UV)
	$(UV) pip compile --quiet setup.py --extra dev --python "$(REQUIRE_PYTHON)" \
		--python-platform x86_64-manylinux_2_28 --custom-compile-command 'make lock' \
		--output-file $(LOCK) $(ARGS)

# Packages added by hand, such as JAX's CUDA plug-in, stay. --reinstall mends a half-copied one.
$(BUILT): | $(NEEDS_UV)
	@test "$$(uname -sm)" = "Linux x86_64" || { \
		echo "The lock file is for Linux x86-64. See 'Other platforms' in BUILD.md." >&2; exit 1; }
	@rm -f .venv/.built-*
	@$(BIN)/python $(IS_310) || { rm -rf .venv && $(UV) venv --python "$(REQUIRE_PYTHON)" .venv; }
	@echo "Installing $(LOCK) into .venv; this takes about a minute"
	@$(UV) pip install --quiet --python $(BIN)/python --reinstall --compile-bytecode \
		-r $(LOCK) --editable '.[dev]'
	@touch $@

# pip works in a folder of its own, so that the binary appears whole or not at all.
$(PRIVATE_UV):
	@echo "Installing uv into .venv-uv"
	@"$(REQUIRE_PYTHON)" -S -m venv --clear .venv-uv/pip
	@.venv-uv/pip/bin/python -m pip install --quiet --disable-pip-version-check 'uv>=0.9'
	@mkdir -p $(@D) && mv .venv-uv/pip/bin/uv $@ && rm -rf .venv-uv/pip
