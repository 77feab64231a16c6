"""A thread for calls to Reverb, which can block for ever and ignore signals."""

import threading
from collections.abc import Callable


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
