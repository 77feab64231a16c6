"""Where a node's time goes."""

import collections
import time


class Stopwatch:
    """Charges the time since the previous lap to an activity."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._mark = time.perf_counter()

    def lap(self, activity: str) -> None:
        now = time.perf_counter()
        self._seconds[activity] += now - self._mark
        self._mark = now

    def take(self) -> dict[str, float]:
        """Returns the seconds by activity since the last call."""
        seconds = dict(self._seconds)
        self._seconds.clear()
        return seconds
