"""Ends every process that a run has started, however the run ends.

An environment's subprocess may change its parent, session and variables, but it keeps its resource
limits. So a run marks its descendants with a value of a limit that Linux no longer enforces. A
small watcher, which is this file run as a script, kills the marked ones once the run's process has
gone. This module imports only the standard library, so that the watcher is quick and small.
"""

import atexit
import contextlib
import functools
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator

_RLIMIT_LOCKS = 10
_PID_BITS = 22  # A mark is the random number of a run's process, followed by a process id.
_POLL_SECONDS = 0.1
_KILL_ROUNDS = 50


@contextlib.contextmanager
def ending_with_this_process(folder: str = "") -> Iterator[None]:
    """Processes started in this block are killed when this one ends, and `folder` is removed."""
    if sys.platform != "linux":
        yield
        return
    pipe, run_mark = _start_watcher(os.getpid())
    if folder:
        os.write(pipe, os.fsencode(folder) + b"\0")
    earlier = resource.getrlimit(_RLIMIT_LOCKS)
    _set_mark(run_mark)
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, earlier)


def start_family() -> None:
    """Lets the parent of this forked process end it and its descendants with `kill_family`."""
    if sys.platform == "linux":
        _set_mark(_family_mark(os.getpid()))


def kill_family(pid: int) -> None:
    if sys.platform == "linux":
        mark = _family_mark(pid)
        _kill_marked(range(mark, mark + 1), spared=os.getpid())


def _family_mark(pid: int) -> int:
    """Returns the mark of a fork and its descendants. Call it in `ending_with_this_process`."""
    return resource.getrlimit(_RLIMIT_LOCKS)[0] + pid


def _set_mark(mark: int) -> None:
    with contextlib.suppress(ValueError):  # A site has set a hard limit, so nothing is marked.
        resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))


def _kill_marked(marks: range, spared: int) -> None:
    """Kills every marked process. It repeats, since one may fork just before it is killed."""
    killed = {spared}
    for _ in range(_KILL_ROUNDS):
        count = len(killed)
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - killed:
            with contextlib.suppress(OSError):  # It has ended, or is another user's.
                if resource.prlimit(pid, _RLIMIT_LOCKS)[0] in marks:
                    os.kill(pid, signal.SIGKILL)
                    killed.add(pid)
        if len(killed) == count:
            return


@functools.cache
def _start_watcher(parent: int) -> tuple[int, int]:
    """Returns a pipe to the watcher, and the mark that it looks for.

    The pipe takes folders to remove. An empty name says that `parent` is exiting.
    """
    run_mark = (int.from_bytes(os.urandom(4), "big") + 1) << _PID_BITS
    incoming, outgoing = os.pipe()
    watcher = subprocess.Popen(
        [sys.executable, "-IS", __file__, str(parent), str(run_mark)],
        stdin=incoming,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A signal to the run's process group must not reach it.
    )
    os.close(incoming)
    atexit.register(_dismiss_watcher, watcher, outgoing, parent)
    return outgoing, run_mark


def _dismiss_watcher(watcher: "subprocess.Popen[bytes]", pipe: int, owner: int) -> None:
    if os.getpid() == owner:  # A fork of this process inherits its exit handlers.
        with contextlib.suppress(BrokenPipeError):
            os.write(pipe, b"\0")
        watcher.wait()


def _watch(parent: int, run_mark: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # SLURM signals every process.
        signal.signal(number, signal.SIG_IGN)
    received = b""
    # The pipe may outlast the parent, since the parent's forks hold it too.
    while b"" not in received.split(b"\0")[:-1]:
        if select.select([0], [], [], _POLL_SECONDS)[0]:
            received += os.read(0, 4096) or b"\0"
        elif os.getppid() != parent:
            break
    _kill_marked(range(run_mark, run_mark + 2**_PID_BITS), spared=parent)
    for folder in filter(None, received.split(b"\0")):
        shutil.rmtree(os.fsdecode(folder), ignore_errors=True)


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
