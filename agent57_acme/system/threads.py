"""Threads that may block for ever, such as those in Reverb or in an environment."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

_EXIT_SECONDS = 3.0


def exit_despite_threads(status: int) -> NoReturn:
    """`sys.exit`, but it waits only briefly for threads that an environment has left running."""

    def give_up() -> None:
        if any(thread.is_alive() and not thread.daemon for thread in threading.enumerate()):
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            os._exit(status)

    timer = threading.Timer(_EXIT_SECONDS, give_up)
    timer.daemon = True
    timer.start()
    sys.exit(status)


class BackgroundThread:
    """Runs `work` in a daemon thread, and hands any error to whoever calls `check`."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), name=name, daemon=True)
        self._thread.start()

    def check(self) -> None:
        if self._error:
            raise self._error

    def join(self, timeout: float | None) -> bool:
        """Returns whether the work has ended."""
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._error = error
