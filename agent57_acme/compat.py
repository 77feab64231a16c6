"""Lets Acme (0.4.0 or its main branch), Reverb and Launchpad run on today's JAX and NumPy.

`agent57_acme_compat.pth` calls `install` as the interpreter starts, because a node of Acme's
`DistributedLayout` imports Acme before any code of ours. Until one of those libraries is
imported, that costs a set lookup for each import and changes nothing.
"""

import os
import sys

_NEEDS_LIBPYTHON = {"reverb", "courier"}
_NO_PROXY = "no_grpc_proxy"


class _BeforeImport:
    """An import hook that applies each repair just before the module that needs it loads."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _NEEDS_LIBPYTHON:
            _load_libpython()
        elif name == "acme":
            _restore_numpy_names()
        elif name == "rlax" and "tensorflow" in sys.modules:
            _load_probability_without_tensorflow()
        elif name == "acme.jax":
            _restore_jax_names()
            _load_probability_without_tensorflow()
            _load_gym_quietly()
        elif name == "acme.jax.networks.distributional":
            _skip_composite_tensors()
        elif name == "acme.jax.experiments":  # Only Acme's main branch has it.
            _extend_reverb()
            _extend_launchpad()


def install() -> None:
    if _BeforeImport not in sys.meta_path:
        sys.meta_path.insert(0, _BeforeImport)


def has_stack() -> bool:
    import importlib.util

    return all(map(importlib.util.find_spec, ("acme", "reverb", "launchpad", "tensorflow")))


def require_stack() -> None:
    """Prepares this process for Acme, Reverb and Launchpad, or says how to get them."""
    from agent57_acme.errors import InputError

    if not has_stack():
        raise InputError(
            "Acme, Reverb and Launchpad exist only for Python 3.10 on Linux x86-64. Install "
            "agent57_acme there, or train with --launch single, which needs none of them."
        )
    install()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    exempt_from_proxy("localhost:")  # For the servers that Acme's own layouts start.


def exempt_from_proxy(address: str) -> None:
    """Keeps gRPC from sending the traffic for `address` through a site's HTTP proxy."""
    host = address.partition(":")[0]
    exempt = os.environ.get(_NO_PROXY) or os.environ.get("no_proxy", "")
    if host not in ("unix", *exempt.split(",")):
        os.environ[_NO_PROXY] = f"{host},{exempt}".rstrip(",")


def hide_gpus_from_tensorflow() -> None:
    """Only matters where a GPU build of TensorFlow has replaced `tensorflow-cpu`."""
    import contextlib

    import tensorflow as tf

    if tf.test.is_built_with_gpu_support():
        with contextlib.suppress(RuntimeError):  # The caller already uses TensorFlow's devices.
            tf.config.set_visible_devices([], "GPU")


def _load_libpython() -> None:
    """Reverb and courier link to it, and conda does not put it on the loader's path."""
    import ctypes

    library = os.path.join(sys.base_prefix, "lib", "libpython3.10.so.1.0")
    if os.path.exists(library):
        ctypes.CDLL(library)


def _restore_numpy_names() -> None:
    """Acme's Atari wrapper, and code of its time, use aliases that NumPy 1.24 dropped."""
    import numpy as np

    for builtin in (bool, int, float, complex, object, str):
        vars(np).setdefault(builtin.__name__, builtin)


def _restore_jax_names() -> None:
    import types

    import jax

    old_names = {
        "tree_map": jax.tree.map,
        "tree_multimap": jax.tree.map,
        "tree_flatten": jax.tree.flatten,
        "xla": types.SimpleNamespace(Device=jax.Device, DeviceArray=jax.Array),
        "pxla": types.SimpleNamespace(ShardedDeviceArray=jax.Array),
    }
    vars(jax).update(old_names)
    vars(jax.numpy).update(DeviceArray=jax.Array)


def _load_probability_without_tensorflow() -> None:
    """TensorFlow Probability refuses TensorFlow 2.8, although its JAX part never uses it."""
    import importlib

    tensorflow = sys.modules.pop("tensorflow", None)
    try:
        substrate = importlib.import_module("tensorflow_probability.substrates.jax")
        substrate.distributions  # noqa: B018 (the package loads lazily)
    finally:
        if tensorflow:
            sys.modules["tensorflow"] = tensorflow


def _load_gym_quietly() -> None:
    """Acme's networks import Gym, which prints a notice about itself."""
    import contextlib
    import importlib
    import io

    with contextlib.redirect_stderr(io.StringIO()):
        importlib.import_module("gym")


def _skip_composite_tensors() -> None:
    """Acme's main branch puts a decorator for TensorFlow 2.18 on a class that only JAX uses."""
    import types

    import tensorflow_probability

    decorators = types.SimpleNamespace(auto_composite_tensor=lambda cls: cls)
    vars(tensorflow_probability)["experimental"] = decorators


def _extend_reverb() -> None:
    """Adds the two calls of Reverb 0.7.2 with which `run_experiment` replaces a table's limiter."""
    import reverb

    table, limiter = reverb.Table, reverb.rate_limiters.RateLimiter
    if hasattr(table, "replace"):
        return
    make_table, make_limiter = table.__init__, limiter.__init__

    def remember(self: object, *arguments: object, **options: object) -> None:
        make_table(self, *arguments, **options)
        names = make_table.__code__.co_varnames[1:]
        vars(self)["made_with"] = dict(zip(names, arguments, strict=False)) | options

    def from_limits(self: object, internal_limiter: object = None, **limits: float) -> None:
        make_limiter(self, internal_limiter or reverb.pybind.RateLimiter(**limits))

    table.__init__, limiter.__init__ = remember, from_limits
    table.replace = lambda self, rate_limiter: table(
        **self.made_with | {"rate_limiter": rate_limiter}
    )


def _extend_launchpad() -> None:
    """Lets `ReverbNode` take the argument that Launchpad 0.5.2 added, as long as it is unset."""
    import launchpad

    make_node, name = launchpad.ReverbNode.__init__, "checkpoint_time_delta_minutes"
    if name in make_node.__code__.co_varnames:
        return

    def without_checkpoints(self: object, *arguments: object, **options: object) -> None:
        if options.pop(name, None) is not None:
            raise ValueError("Checkpoints of replay need dm-launchpad 0.5.2 and dm-reverb 0.7.2.")
        make_node(self, *arguments, **options)

    launchpad.ReverbNode.__init__ = without_checkpoints
