from pathlib import Path

import jax
import pytest

# For the sharded learner. Everything else runs on the first device, as it would with one.
jax.config.update("jax_num_cpu_devices", 4)

END_TO_END = Path(__file__).parent / "end_to_end"
# Each of their tests starts many processes, and most wait for a failure to be noticed.
LONG_FILES = {
    f"test_{name}.py"
    for name in ("acme_layouts", "builder_drivers", "other_hosts", "slurm", "supervision", "sweeps")
}


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by the marks.
def pytest_collection_modifyitems(items):
    """End-to-end tests are slow unless marked quick. They go first, to balance the workers."""
    for item in items:
        if END_TO_END in item.path.parents and not item.get_closest_marker("quick"):
            item.add_marker("slow")
            if item.path.name in LONG_FILES:
                item.add_marker("long")
    items.sort(key=lambda item: END_TO_END not in item.path.parents)
