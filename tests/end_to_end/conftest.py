import os

import pytest
from driving import COIN, EXAMPLES, LIST_IMPORTS, USER_CODE, Shell


@pytest.fixture(scope="session")
def make_shell(tmp_path_factory):
    """Commands share a compilation cache, see no GPU and write to temporary folders only."""
    folders = ("HOME", "TMPDIR")
    environment = os.environ | {name: str(tmp_path_factory.mktemp(name)) for name in folders}
    base = tmp_path_factory.getbasetemp()  # Each xdist worker has its own, under the session's.
    environment["XDG_CACHE_HOME"] = str(
        base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    )
    environment["XLA_FLAGS"] = "--xla_backend_optimization_level=0"  # Tiny runs end sooner so.
    environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    environment |= {"PYTHONPATH": f"{USER_CODE}{os.pathsep}{EXAMPLES}"}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    environment.pop("TF_CPP_MIN_LOG_LEVEL", None)  # Set by other tests' imports; it hides noise.
    return lambda: Shell(tmp_path_factory.mktemp("shell"), environment)


@pytest.fixture
def shell(make_shell):
    with make_shell() as shell:
        yield shell


@pytest.fixture(scope="session")
def coin_run(make_shell):
    """A finished `--launch single` run and its command. Copy the run before changing it."""
    with make_shell() as shell:
        yield shell.run, shell.train(*COIN, "--launch", "single", **LIST_IMPORTS).expect_exit(0)
