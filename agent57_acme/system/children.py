"""Starts, watches, stops and kills child processes, none of which outlives its parent."""

import ctypes
import functools
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from agent57_acme.errors import RunFailure
from agent57_acme.system.descendants import ending_with_this_process, kill_family, start_family

_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_HEALTHY_SECONDS = 60.0  # After a life this long, a failure is the first of a new series.
_FIRST_DELAY_SECONDS = 0.5
_Result = TypeVar("_Result")


class Child:
    """A node, an SSH connection or a run of a sweep. Make one with `fork` or `run`."""

    def __init__(self, process: Any) -> None:
        self.process, self.pid = process, process.pid
        self._is_stopping, self._kill_at = False, math.inf

    @classmethod
    def fork(cls, function: Callable[[], object]) -> "Child":
        """Calls `function` in a copy of this process. Killing it also kills what it has started."""
        process = _Fork(function)
        process.start()
        return cls(process)

    @classmethod
    def run(cls, command: Sequence[str], prepare: Callable[[], None], **options: Any) -> "Child":
        """The child calls `prepare` before it runs `command`. `options` are those of `Popen`."""
        parent = os.getpid()

        def before_command() -> None:
            die_with(parent)
            prepare()

        return cls(subprocess.Popen(command, preexec_fn=before_command, **options))

    def poll(self) -> int | None:
        """Returns None until the child has ended, and then its status, or minus its last signal."""
        if time.monotonic() > self._kill_at:
            self.kill()
        return self.process.poll()

    def stop(self, seconds: float = math.inf) -> None:
        """Sends SIGTERM, once. After `seconds`, `poll` and `wait` kill the child."""
        if not self._is_stopping:
            self._is_stopping, self._kill_at = True, time.monotonic() + seconds
            self.process.terminate()

    def wait(self) -> int:
        while (status := self.poll()) is None:
            time.sleep(_POLL_SECONDS)
        return status

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class _Fork(multiprocessing.context.ForkProcess):
    """Has the methods of `subprocess.Popen` that `Child` uses."""

    def __init__(self, function: Callable[[], object]) -> None:
        super().__init__()
        self._function, self._forked_by = function, os.getpid()

    def run(self) -> None:
        die_with(self._forked_by)
        start_family()
        self._function()

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self) -> None:
        self.join()

    def kill(self) -> None:
        super().kill()
        kill_family(self.pid or 0)


class Backoff:
    """When to start a failed child again. The wait doubles after each failure in a row."""

    def __init__(self, longest: float) -> None:
        self._longest, self._due = longest, time.monotonic()
        self.failures = 0

    def fail(self, stuck_seconds: float = 0.0) -> float:
        """Returns the seconds to wait. `stuck_seconds` do not count as healthy running time."""
        now = time.monotonic()
        was_healthy = now - stuck_seconds - self._due >= _HEALTHY_SECONDS
        self.failures = 1 if was_healthy else self.failures + 1
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(self.failures - 1, 20), self._longest)
        self._due = now + delay
        return delay

    def is_over(self) -> bool:
        return time.monotonic() >= self._due


def describe_exit(status: int) -> str:
    """Returns the end of a sentence about a process, for a result of `Child.poll`."""
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    cause = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"was killed by {names.get(-status, f'signal {-status}')}{cause}"


def die_with(parent: int) -> None:
    """Has Linux kill this process when `parent` ends, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def call_in_child(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Calls `function` in a fork.

    If users' code started threads or JAX in this process, it could no longer fork its nodes safely.
    """
    with ending_with_this_process():
        results, sender = multiprocessing.Pipe(duplex=False)
        child = Child.fork(functools.partial(_answer, sender, function, arguments))
        try:
            while not results.poll(_POLL_SECONDS):
                if (status := child.poll()) is not None and not results.poll():
                    cause = describe_exit(status)
                    raise RunFailure(f"Trying the environment crashed: its process {cause}.")
            result, error, trace = results.recv()
        finally:  # A normal exit would wait for any threads that the environment has left running.
            child.kill()
    if error:
        raise error from RuntimeError(f"In a child process:\n{trace}")
    return result


def _answer(
    sender: Connection, function: Callable[..., object], arguments: tuple[object, ...]
) -> None:
    try:
        answer: tuple[object, ...] = function(*arguments), None, ""
    except (Exception, SystemExit) as error:
        answer = None, error, traceback.format_exc()
    sys.stdout.flush()
    sender.send(answer)
