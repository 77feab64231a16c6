"""Trains a sweep's runs on this machine, a few at a time."""

import collections
import itertools
import os
import signal
import time
from pathlib import Path

from agent57_acme.errors import RunFailure
from agent57_acme.sweep.grid import SweepRun
from agent57_acme.sweep.process import POLL_SECONDS, Training, write_settings
from agent57_acme.system import machine
from agent57_acme.system.signals import noting_signals
from agent57_acme.system.terminal import say

_STOPPED = {128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}


def train_all(runs: list[SweepRun], parallel: int) -> int:
    """Returns the exit status. Raises `RunFailure`, after the last run, if any failed."""
    for run in runs:
        write_settings(run)
    pool = _Pool(runs, _slot_cores(min(parallel, len(runs))))
    with noting_signals() as signals:
        while pool.busy() and not signals:
            pool.fill()
            time.sleep(POLL_SECONDS)
            pool.collect(stopping=bool(signals))
        if signals:
            say("Stopping: each run is saving.")
            pool.stop()
    left = len(runs) - pool.finished - len(pool.failures)
    say(f"Runs: {pool.finished:,} newly finished, {len(pool.failures):,} failed, {left:,} left.")
    if left:
        say("The same command continues the sweep.")
    report = "\n".join(["These runs failed:", *pool.failures])
    if pool.failures and not signals:
        raise RunFailure(report)
    if pool.failures:
        say(report)
    return 128 + signals[0] if signals else 0


def share_cores(cores: list[int], slots: int) -> list[list[int]]:
    """Divides `cores` evenly. Slots share a core only when they outnumber the cores."""
    edges = [slot * len(cores) // slots for slot in range(slots + 1)]
    return [cores[start : max(end, start + 1)] for start, end in itertools.pairwise(edges)]


def _slot_cores(slots: int) -> list[list[int]]:
    if slots == 1 or not hasattr(os, "sched_getaffinity"):
        return [[]] * slots
    return share_cores(sorted(os.sched_getaffinity(0))[: machine.available_cores()], slots)


def _last_line(log: Path) -> str:
    try:
        return log.read_text(errors="replace").rstrip().rpartition("\n")[2]
    except OSError as error:
        return f"(its log cannot be read: {error.strerror})"


class _Pool:
    def __init__(self, runs: list[SweepRun], slot_cores: list[list[int]]) -> None:
        self.finished = 0
        self.failures: list[str] = []
        self._waiting, self._total = collections.deque(runs), len(runs)
        self._slot_cores = slot_cores
        self._active: dict[int, tuple[SweepRun, Training]] = {}

    def busy(self) -> bool:
        return bool(self._waiting or self._active)

    def fill(self) -> None:
        for slot in range(len(self._slot_cores)):
            if self._waiting and slot not in self._active:
                self._start(self._waiting.popleft(), slot)

    def collect(self, stopping: bool) -> None:
        for slot, (run, training) in list(self._active.items()):
            if (status := training.poll()) is not None:
                del self._active[slot]
                self._record(run, training, status, stopping)

    def stop(self) -> None:
        for _, training in self._active.values():
            training.stop()
        while self._active:
            time.sleep(POLL_SECONDS)
            self.collect(stopping=True)

    def _start(self, run: SweepRun, slot: int) -> None:
        arguments = [f"--config={run.settings_file}"]
        try:
            with run.log_file.open("ab") as log:
                training = Training(run.path, arguments, run.label, log, self._slot_cores[slot])
        except OSError as error:
            self._fail(run, f"It could not start: {error}")
            return
        self._active[slot] = run, training
        number = self._total - len(self._waiting)
        say(f"started   {run.name} ({number:,} of {self._total:,}), with its log in {run.log_file}")

    def _record(self, run: SweepRun, training: Training, status: int, stopping: bool) -> None:
        if status and not (stopping and status in _STOPPED):
            self._fail(run, f"Exit status {status}, after: {_last_line(run.log_file)}")
            return
        finished = not status and training.directory.read_summary().get("status") == "finished"
        self.finished += finished
        state = "finished" if finished else "stopped"
        say(f"{state:<8}  {run.name} at {training.steps():,} steps")

    def _fail(self, run: SweepRun, reason: str) -> None:
        say(f"failed    {run.name}")
        self.failures.append(f"  {run.name}: {run.log_file}\n    {reason}")
