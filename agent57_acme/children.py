"""Child processes that cannot outlive their parent."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

_PR_SET_PDEATHSIG = 1
_Result = TypeVar("_Result")


def die_with(parent: int) -> None:
    """Has Linux kill this process when `parent` ends, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def call_in_child(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Users' code may start threads or JAX, after which this process could not fork its nodes."""
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, die_with, (os.getpid(),)) as child:
        return child.submit(function, *arguments).result()
