import jax

# For the sharded learner. Everything else runs on the first device, as it would with one.
jax.config.update("jax_num_cpu_devices", 4)


def pytest_collection_modifyitems(items):
    """Starts the end-to-end tests first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "end_to_end")
