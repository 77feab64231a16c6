"""How a node shows the process that supervises it that it is getting on."""

import ctypes
import multiprocessing
import threading
import time

import psutil

_FROZEN_SECONDS = 30.0
_LOOP, _THREAD, _STOPPING = range(3)
_own: "Pulse | None" = None


def beat() -> None:
    """Tells this process's supervisor, if it has one, that the node's loop has come round."""
    if _own:
        _own.counts[_LOOP] += 1


def run_was_signalled() -> bool:
    """Whether this process's supervisor has been told to stop the whole run."""
    return bool(_own and _own.counts[_STOPPING])


class Pulse:
    """Counters in memory that a forked node shares: its loop's, and an idle thread's.

    Silence is added up from the supervisor's own short ticks, so suspending the whole run, or the
    machine, is no stall.
    """

    def __init__(self, stall_seconds: float) -> None:
        self.counts = multiprocessing.RawArray(ctypes.c_uint64, 3)
        self._stall_seconds = stall_seconds
        self._seen: dict[str, object] = {}
        self._silence = {"loop": 0.0, "process": 0.0}

    @property
    def has_begun(self) -> bool:
        return self.counts[_LOOP] > 0

    @property
    def stuck_seconds(self) -> float:
        return self._silence["loop"]

    def announce_stop(self) -> None:
        self.counts[_STOPPING] = 1

    def adopt(self) -> None:
        """Makes this the pulse of the calling process."""
        global _own
        _own = self
        threading.Thread(target=self._show_life, name="pulse", daemon=True).start()

    def stall(self, pid: int, elapsed: float) -> str | None:
        """Says what is wrong with process `pid`, if anything. `elapsed` is since last asked."""
        # A long call that holds the GIL stops the thread, but shows as CPU time.
        life = self.counts[_THREAD], psutil.Process(pid).cpu_times()[:2]
        for name, value in (("loop", self.counts[_LOOP]), ("process", life)):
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
