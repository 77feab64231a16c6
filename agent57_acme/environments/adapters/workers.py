"""Objects that live in worker processes, and are called through sockets.

A process that runs JAX cannot fork safely, and `multiprocessing`'s other ways to start one run
the user's script again. So a new interpreter, the supervisor, imports the libraries once and forks
the workers. It reports a worker's death, and when the parent is gone it kills the workers with
everything that they have started.
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import cloudpickle
import numpy as np

from agent57_acme.errors import InputError
from agent57_acme.system.children import describe_exit, die_with

_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 5.0


class WorkerError(RuntimeError):
    """A worker has died, or its object has raised."""


class Workers:
    """Each of `makers` is called in a worker of its own, and gives an object with `close`.

    Args:
        label: begins the message of a `WorkerError`.
        makers: functions that cloudpickle can send.
        preload: a module that all workers need.
    """

    def __init__(self, label: str, makers: Sequence[Callable[[], Any]], preload: str) -> None:
        try:
            pickles = [cloudpickle.dumps(maker) for maker in makers]
        except Exception as error:
            raise InputError(
                f"{label} cannot be sent to a worker process: {error}. Make what it needs inside "
                "its function, or set env.workers=0."
            ) from error
        self._label = label
        self._connections, theirs = zip(*(multiprocessing.Pipe() for _ in makers), strict=True)
        descriptors = [connection.fileno() for connection in theirs]
        script = (
            f"import sys; sys.path[:] = {list(map(str, sys.path))}; import {preload}, {__name__}; "
            f"{__name__}.supervise({os.getpid()}, {descriptors})"
        )
        self._supervisor = subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C is for the parent, which saves before it stops.
        )
        for connection in theirs:
            connection.close()
        for worker, pickled in enumerate(pickles):
            self._send(worker, pickled)

    def call(self, worker: int, method: str, *arguments: Any) -> None:
        """Starts a call, whose result must be taken before the next call."""
        self._send(worker, pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL))

    def result(self, worker: int) -> Any:
        try:
            failed, value = pickle.loads(self._connections[worker].recv_bytes())
        except (EOFError, OSError):
            failed, value = True, "ended unexpectedly."
        if not failed:
            return value
        if isinstance(value, InputError):
            raise value
        raise WorkerError(f"{self._label}: its worker process {value}")

    def close(self) -> None:
        """Gives the objects a few seconds to close, and then kills what is left."""
        for worker, connection in enumerate(self._connections):
            self.call(worker, "close")
            connection.close()
        try:
            self._supervisor.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._supervisor.pid, signal.SIGKILL)
            self._supervisor.wait()

    def _send(self, worker: int, message: bytes) -> None:
        with contextlib.suppress(OSError):  # If the worker is dead, `result` says why.
            self._connections[worker].send_bytes(message)


def supervise(parent: int, descriptors: list[int]) -> None:
    """Forks a worker for each socket, and stays until they or `parent` have ended."""
    # A scheduler sends SIGTERM to every process of a job, and the parent needs its workers to
    # stop in good order. Unlike SIG_IGN, a handler is not passed on to programs that they run.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    connections, supervisor = [Connection(descriptor) for descriptor in descriptors], os.getpid()
    try:
        workers = {}
        for connection in connections:
            if (worker := os.fork()) == 0:
                _work(connection, connections, supervisor)
            workers[worker] = connection
        while workers and os.getppid() == parent:
            worker, status = os.waitpid(-1, os.WNOHANG)
            if not worker:
                time.sleep(_POLL_SECONDS)
                continue
            with workers.pop(worker) as connection, contextlib.suppress(OSError):
                os.set_blocking(connection.fileno(), False)  # The parent may not be reading.
                connection.send((True, f"{describe_exit(os.waitstatus_to_exitcode(status))}."))
    finally:
        os.killpg(0, signal.SIGKILL)


def _work(connection: Connection, connections: list[Connection], supervisor: int) -> NoReturn:
    status = 1
    try:
        die_with(supervisor)
        for other in connections:
            if other is not connection:
                other.close()
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        np.random.seed()  # Forked workers would otherwise draw the same numbers.
        _serve(connection)
        status = 0
    except BaseException as error:
        report = error if isinstance(error, InputError) else f"raised:\n{traceback.format_exc()}"
        with contextlib.suppress(OSError):
            connection.send((True, report))
    finally:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)


def _serve(connection: Connection) -> None:
    with contextlib.closing(pickle.loads(connection.recv_bytes())()) as target:
        while True:
            method, arguments = pickle.loads(connection.recv_bytes())
            if method == "close":
                return
            result = getattr(target, method)(*arguments)
            connection.send_bytes(pickle.dumps((False, result), pickle.HIGHEST_PROTOCOL))
