"""The signals that ask a run to save and stop."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator

# An earlier second Ctrl-C is taken for an accident, or a wrapper's copy of the first.
_SECOND_CTRL_C_SECONDS = 10.0


@contextlib.contextmanager
def noting_signals(*more: signal.Signals) -> Iterator[list[int]]:
    """Yields a list of the stop signals received. A later, second Ctrl-C exits without saving."""
    received: list[int] = []
    first_at = math.inf

    def note(number: int, frame: object) -> None:
        nonlocal first_at
        if number == signal.SIGINT and time.monotonic() - first_at > _SECOND_CTRL_C_SECONDS:
            os._exit(128 + number)
        first_at = min(first_at, time.monotonic())
        received.append(number)

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP]), *more]
    if threading.current_thread() is not threading.main_thread():  # It cannot handle signals.
        numbers = []
    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
