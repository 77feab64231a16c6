"""How a node shows its supervisor that it is making progress."""

import ctypes
import multiprocessing
import threading
import time
from collections.abc import Callable
from typing import Any

import psutil

from agent57_acme.training.stalls import ACTIVITIES

_FROZEN_SECONDS = 30.0
_LOOP, _THREAD, _STOPPING, _CALLS, _ACTIVITY = range(5)
_own: "Heartbeat | None" = None


def beat() -> None:
    """Tells this process's supervisor, if it has one, that the node has made progress."""
    if _own:
        _own.counts[_LOOP] += 1


def call_environment(activity: str, size: int, function: Callable[..., Any], *args: object) -> Any:
    """Makes a call for `stalls.watched`, and lets the supervisor see how long it lasts."""
    if not _own:
        return function(*args)
    _own.counts[_ACTIVITY] = ACTIVITIES.index(activity)
    _own.counts[_CALLS] += 1  # The count is odd during a call.
    try:
        return function(*args)
    finally:
        _own.counts[_CALLS] += 1


def run_was_signalled() -> bool:
    """Whether this process's supervisor has been told to stop the whole run."""
    return bool(_own and _own.counts[_STOPPING])


class Heartbeat:
    """Shared counters of a forked node's loop, an idle thread and the calls to its environment.

    Silence is added up from the supervisor's own short ticks, so suspending the whole run, or the
    machine, is no stall.
    """

    def __init__(self, stall_seconds: float) -> None:
        self.counts = multiprocessing.RawArray(ctypes.c_uint64, 5)
        self._stall_seconds = stall_seconds
        self._seen: dict[str, object] = {}
        self._silence = dict.fromkeys(("loop", "process", "call"), 0.0)
        self._named_call = 0

    @property
    def has_begun(self) -> bool:
        return self.counts[_LOOP] > 0

    @property
    def stuck_seconds(self) -> float:
        return self._silence["loop"]

    @property
    def _call_seconds(self) -> float:
        in_call = self.counts[_CALLS] % 2 and self.counts[_CALLS] == self._seen.get("call")
        return self._silence["call"] if in_call else 0.0

    def take_long_call(self, seconds: float) -> str | None:
        """Describes a call to an environment that has lasted over `seconds`, once."""
        if self._call_seconds <= seconds or self._named_call == self.counts[_CALLS]:
            return None
        self._named_call, activity = self.counts[_CALLS], ACTIVITIES[self.counts[_ACTIVITY]]
        return f"its {activity} has not returned for {self._call_seconds:.0f} s"

    def announce_stop(self) -> None:
        self.counts[_STOPPING] = 1

    def adopt(self) -> None:
        """Makes this the heartbeat of the calling process."""
        global _own
        _own = self
        threading.Thread(target=self._show_life, name="heartbeat", daemon=True).start()

    def stall(self, pid: int, elapsed: float) -> str | None:
        """Says what is wrong with process `pid`, if anything. `elapsed` is since last asked."""
        # A long call that holds the GIL stops the thread, but shows as CPU time.
        counts = self.counts
        life = counts[_THREAD], psutil.Process(pid).cpu_times()[:2]
        signs = {"loop": counts[_LOOP], "process": life, "call": counts[_CALLS]}
        for name, value in signs.items():
            unchanged = self._seen.get(name) == value
            self._silence[name] = self._silence[name] + elapsed if unchanged else 0.0
            self._seen[name] = value
        if self._silence["process"] > min(_FROZEN_SECONDS, self._stall_seconds / 2):
            return f"stalled: its process has not run for {self._silence['process']:.0f} s"
        if self._silence["loop"] > self._stall_seconds:
            return f"stalled: it got nowhere for {self._silence['loop']:.0f} s (run.stall_seconds)"
        return None

    def _show_life(self) -> None:
        while True:
            self.counts[_THREAD] += 1
            time.sleep(0.5)
