"""Child processes that cannot outlive their parent."""

import ctypes
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from agent57_acme.descendants import ending_with_this_process, kill_family, start_family
from agent57_acme.errors import RunFailure

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.1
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
    with ending_with_this_process():
        results, sender = fork.Pipe(duplex=False)
        child = fork.Process(target=_answer, args=(sender, os.getpid(), function, arguments))
        child.start()
        try:
            while not results.poll(_POLL_SECONDS):
                if not child.is_alive() and not results.poll():
                    raise RunFailure(
                        f"Trying the environment crashed with status {child.exitcode}."
                    )
            result, error, trace = results.recv()
        finally:  # It would wait for any threads that the environment has left running.
            child.kill()
            kill_family(child.pid or 0)
            child.join()
    if error:
        raise error from RuntimeError(f"In a child process:\n{trace}")
    return result


def _answer(
    sender: Connection, parent: int, function: Callable[..., object], arguments: tuple[object, ...]
) -> None:
    die_with(parent)
    start_family()
    try:
        answer: tuple[object, ...] = function(*arguments), None, ""
    except (Exception, SystemExit) as error:
        answer = None, error, traceback.format_exc()
    sys.stdout.flush()
    sender.send(answer)
