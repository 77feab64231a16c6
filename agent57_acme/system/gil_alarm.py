"""Notices a call to an environment that hangs in native code without releasing the GIL.

No Python thread can run then, not even a watchdog. So a helper process, which is this file run as
a script, watches three shared bytes. If it must, it sends a signal whose handler runs Python in the
middle of the stuck code. That is unsafe in general, but the only other way out is SIGKILL, which
follows if it fails. This module imports only the standard library, so that the helper is small.
"""

import contextlib
import ctypes
import mmap
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

IN_CALL, TICK, STOPPING = range(3)  # The shared bytes. The watchdog keeps changing the second.
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_POLL_SECONDS = 0.25
_SIGNAL_PATIENCE, _LIMIT_PATIENCE, _HANDLER_PATIENCE = 5.0, 20.0, 10.0  # Seconds.


@contextlib.contextmanager
def watching(
    handler: Callable[[], None], signals: socket.socket, stall_seconds: float, seconds_left: float
) -> Iterator[mmap.mmap]:
    """Yields the shared bytes. Call it in the main thread, on Linux.

    Args:
        handler: is called in the stuck thread, and should release the GIL for good.
        signals: receives the number of each signal that this process gets.
        stall_seconds: the longest that a call may hold the GIL.
        seconds_left: until the run's time limit. After that, or a signal, the wait is shorter.
    """
    with contextlib.ExitStack() as cleanup:
        file = cleanup.enter_context(os.fdopen(os.memfd_create("gil_alarm"), "r+b"))
        file.truncate(3)
        callback = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda number: handler())
        earlier = signal.getsignal(signal.SIGVTALRM) or signal.SIG_DFL
        cleanup.callback(signal.signal, signal.SIGVTALRM, earlier)
        ctypes.CDLL(None).signal(signal.SIGVTALRM, callback)
        numbers = (os.getpid(), file.fileno(), stall_seconds, seconds_left)
        helper = subprocess.Popen(
            [sys.executable, "-IS", __file__, *map(str, numbers)],
            stdin=signals.fileno(),
            stdout=subprocess.DEVNULL,
            pass_fds=[file.fileno()],
            start_new_session=True,  # A signal to the run's process group must not reach it.
        )
        cleanup.callback(helper.wait)
        cleanup.callback(helper.kill)
        yield mmap.mmap(file.fileno(), 0)


def _watch(parent: int, shared: mmap.mmap, stall_seconds: float, deadline: float) -> None:
    for number in STOP_SIGNALS:  # SLURM signals every process.
        signal.signal(number, signal.SIG_IGN)
    signals, tick, silence, alarmed_at = socket.socket(fileno=0), -1, 0.0, 0.0
    while os.getppid() == parent:
        if shared[TICK] != tick or not shared[IN_CALL] or _is_suspended(parent):
            tick, silence, alarmed_at = shared[TICK], 0.0, 0.0
        waits = [max(stall_seconds, _SIGNAL_PATIENCE)]
        if shared[STOPPING] or STOP_SIGNALS.intersection(_peek(signals)):
            waits.append(_SIGNAL_PATIENCE)
        if time.monotonic() > deadline:
            waits.append(_LIMIT_PATIENCE)
        if not alarmed_at and silence > min(waits):
            alarmed_at = silence
            os.kill(parent, signal.SIGVTALRM)
        elif alarmed_at and silence > alarmed_at + _HANDLER_PATIENCE:
            with contextlib.suppress(OSError):
                print("agent57: The environment stalled, holding Python's GIL.", file=sys.stderr)
            os.kill(parent, signal.SIGKILL)
            return
        time.sleep(_POLL_SECONDS)
        silence += _POLL_SECONDS


def _peek(signals: socket.socket) -> bytes:
    try:
        return signals.recv(4096, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return b""


def _is_suspended(pid: int) -> bool:
    with contextlib.suppress(OSError):  # It has ended.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] in b"Tt"
    return True


if __name__ == "__main__":
    pid, descriptor, stall, left = map(float, sys.argv[1:])
    _watch(int(pid), mmap.mmap(int(descriptor), 0), stall, time.monotonic() + left)
