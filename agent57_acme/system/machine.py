"""The cores, memory and GPUs at hand, and how JAX is set up to use them."""

import ctypes
import functools
import importlib.metadata
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax
import psutil
from jax._src import compilation_cache

from agent57_acme.errors import InputError
from agent57_acme.system import quotas

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def available_cores() -> int:
    """Returns the cores that this process's affinity, cgroup and SLURM job allow."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    cores = len(affinity) if affinity else os.cpu_count() or 1
    return min([cores, *quotas.core_limits()])


def available_memory() -> int:
    """Returns the bytes of host memory that a run may take."""
    return min([psutil.virtual_memory().available, *quotas.memory_limits()])


def prepare_process(device: str, threads: int, cpu_devices: int = 1) -> None:
    """Sets this process up for JAX. Call it before anything is computed.

    Args:
        device: "cpu" keeps the process off the GPU; "gpu" and "auto" leave JAX to find one.
        threads: for XLA's CPU backend.
        cpu_devices: virtual devices into which that backend is divided.
    """
    os.environ["PJRT_NPROC"] = str(max(threads, cpu_devices))
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Nodes may share a GPU.
    if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:  # JAX refuses both names at once.
        os.environ.setdefault("XLA_CLIENT_MEM_FRACTION", "0.9")
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if cpu_devices > 1:
        jax.config.update("jax_num_cpu_devices", cpu_devices)
    if not jax.config.values["jax_compilation_cache_dir"]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent57_acme"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    _remove_broken_cache_entries()
    _keep_freed_memory()


def release_freed_memory() -> None:
    """Returns free pages to the system. glibc keeps them for the thread that freed them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def count_gpus() -> int:
    """Returns the number of GPUs that JAX sees. This starts JAX on a GPU in this process."""
    return 0 if jax.default_backend() == "cpu" else jax.local_device_count()


def count_gpus_elsewhere() -> int:
    """Counts the GPUs in a new process, so that this one stays off the GPU."""
    if not importlib.metadata.entry_points(group="jax_plugins"):
        return 0
    script = (  # By itself, `-c` imports from the present directory, which may be a stranger's run.
        f"import sys; sys.path[:] = {list(map(str, sys.path))}; import {__name__} as m; "
        "m.prepare_process('auto', 1); print(m.count_gpus())"
    )
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if answer.returncode:
        raise InputError(
            "JAX failed while looking for a GPU; --set learner.device=cpu does without one.\n"
            + answer.stderr[-2000:]
        )
    return int(answer.stdout.split()[-1])


def require_gpu(setting: str, gpus: int) -> None:
    if not gpus:
        raise InputError(
            f"{setting} asks for a GPU, but JAX sees no GPU. Install its CUDA build with "
            f"pip install 'jax[cuda12]=={jax.__version__}', and check that nvidia-smi lists "
            "the GPU and that neither CUDA_VISIBLE_DEVICES nor JAX_PLATFORMS hides it."
        )


@functools.cache
def _remove_broken_cache_entries() -> None:
    """Removes an entry that cannot be read, as a kill leaves one. JAX would never replace it."""
    read = compilation_cache.get_executable_and_time

    def read_or_remove(cache_key: str, *arguments: Any, **options: Any) -> Any:
        try:
            return read(cache_key, *arguments, **options)
        except Exception:
            folder = jax.config.values["jax_compilation_cache_dir"]
            Path(folder, f"{cache_key}-cache").unlink(missing_ok=True)
            return None, None

    compilation_cache.get_executable_and_time = read_or_remove


def _keep_freed_memory() -> None:
    """Stops glibc from unmapping large buffers, which each update would then fault in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
