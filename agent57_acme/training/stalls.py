"""Notices a call to an environment that does not return, and gets the run out of it."""

import contextlib
import dataclasses
import functools
import math
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import dm_env
import numpy as np

from agent57_acme.config import Config
from agent57_acme.environments.batch import BatchFactory, EnvironmentBatch, Probe, probe
from agent57_acme.environments.registry import deferred_batch_factory
from agent57_acme.errors import RunFailure
from agent57_acme.system import gil_alarm

# Given the activity, the number of environments, a function and its arguments, it makes the call.
Caller = Callable[..., Any]
ACTIVITIES = ("construction", "reset", "step", "info", "close")
_TICK_SECONDS = 0.2
_SIGNAL_PATIENCE = 5.0  # All these are seconds.
_LEAST_PATIENCE = 10.0
_STARTING_PATIENCE = 30.0
_INTERRUPTING_SECONDS = 3.0


class Stall(RunFailure):
    """A call to an environment has been given up on."""


class _Interruption(BaseException):
    """Passes through an environment's `except Exception`."""


@dataclasses.dataclass
class _Call:
    activity: str
    size: int
    seconds: float = 0.0
    stall: Stall | None = None
    given_up_at: float = 0.0  # Of `seconds`.
    is_parked: bool = False  # It held the GIL, and has been made to wait for ever.


def ticks(until: threading.Event | None = None) -> Iterator[float]:
    """Yields the seconds since the previous tick, leaving out long suspensions of this process."""
    before, until = time.monotonic(), until or threading.Event()
    while not until.is_set():
        now = time.monotonic()
        yield min(now - before, 1.0)
        before = now
        until.wait(_TICK_SECONDS)


def watched(make_batch: BatchFactory, call: Caller) -> BatchFactory:
    """Returns a factory whose batches are made and used through `call`."""

    def make(size: int, seed: int, threads: int) -> EnvironmentBatch:
        return _WatchedBatch(call("construction", size, make_batch, size, seed, threads), call)

    return make


class _WatchedBatch:
    def __init__(self, batch: EnvironmentBatch, call: Caller) -> None:
        self._batch, self._call = batch, call
        self.spec, self.size = batch.spec, batch.size
        self._stall: Stall | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def reset(self) -> dm_env.TimeStep:
        return self._watch("reset", self._batch.reset)

    def send(self, actions: np.ndarray) -> None:
        self._watch("step", self._batch.send, actions)

    def receive(self) -> dm_env.TimeStep:
        return self._watch("step", self._batch.receive)

    def info(self, index: int) -> dict[str, float]:
        return self._watch("info", self._batch.info, index)

    def close(self) -> None:
        self._watch("close", self._batch.close)

    def _watch(self, activity: str, method: Callable[..., Any], *arguments: object) -> Any:
        if self._stall:  # The environment was interrupted, so its state is unknown.
            raise self._stall
        try:
            return self._call(activity, self.size, method, *arguments)
        except Stall as stall:
            self._stall = stall
            raise


class Watchdog(contextlib.ExitStack):
    """While entered, it times the calls that the entering thread makes through `call`.

    A call that takes too long is interrupted with a signal, and raises `Stall`. Native code may
    never notice the signal. The watchdog's thread then calls `before_exit` and ends the process.
    """

    def __init__(
        self,
        config: Config,
        signalled: Callable[[], bool] = lambda: False,
        has_stepped: Callable[[], bool] = lambda: False,
        before_exit: Callable[[Stall, int], int] = lambda stall, stop_signal: 1,
        warn: Callable[[str], None] = print,
    ) -> None:
        """
        Args:
            signalled: whether the run has been asked to stop.
            has_stepped: whether the run has made its first steps.
            before_exit: saves what it can, and returns the exit status. The signal may be 0.
            warn: is told of an environment that does not close, which is no reason to fail.
        """
        super().__init__()
        self._config, self._signalled, self._has_stepped = config, signalled, has_stepped
        self._before_exit, self._warn = before_exit, warn
        self._call: _Call | None = None
        self._returning = threading.Lock()  # Keeps a call from returning during `before_exit`.
        self._began, self._start_up_seconds = time.monotonic(), 0.0
        self._stop_signal, self.has_given_up = 0, False
        self._alarm: Any = bytearray(3)  # The bytes that `gil_alarm` watches, if it runs.
        self._ticked_at = self._began

    def __enter__(self) -> "Watchdog":
        self._watched_thread = threading.get_ident()
        self._can_interrupt = threading.current_thread() is threading.main_thread()
        self._signals, writer = map(self.enter_context, socket.socketpair())
        self._signals.setblocking(False)
        writer.setblocking(False)
        if self._can_interrupt:
            earlier = signal.signal(signal.SIGURG, self._interrupt)
            self.callback(signal.signal, signal.SIGURG, earlier or signal.SIG_DFL)
            # Python's handlers wait for the main thread, but this hears of a signal at once.
            self.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
            _ignore_signals_of_forks()
        if self._can_interrupt and sys.platform == "linux":
            run = self._config.run
            limits = run.stall_seconds, 60 * run.minutes or math.inf
            self._alarm = self.enter_context(gil_alarm.watching(self._park, self._signals, *limits))
        self._exited = threading.Event()
        thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._exited.set)
        return self

    def call(self, activity: str, size: int, function: Callable[..., Any], *arguments: Any) -> Any:
        call = self._call = _Call(activity, size)
        try:
            try:
                self._alarm[gil_alarm.IN_CALL] = True
                result = function(*arguments)
            finally:
                self._alarm[gil_alarm.IN_CALL] = False
                with self._returning:
                    self._call = None
        except BaseException:
            self._call = None
            if not call.stall:  # During a stall, the exception comes from our own interruption.
                raise
        if not call.stall:
            return result
        if activity != "close":
            raise call.stall
        return self._warn(f"Warning: {call.stall}")

    def _interrupt(self, number: int, frame: object) -> None:
        if self._call and self._call.stall and not self._call.is_parked:
            raise _Interruption

    def _park(self) -> None:
        """Releases the GIL that a stuck call holds, so that the watchdog's thread can save."""
        if call := self._call:
            call.seconds += time.monotonic() - self._ticked_at
            call.is_parked = True
            threading.Event().wait()

    def _watch(self) -> None:
        """The watchdog's thread. A call is timed from the first tick that finds it under way."""
        previous, alarm = None, self._alarm
        for elapsed in ticks(self._exited):
            self._note_signals()
            self._ticked_at = time.monotonic()
            alarm[gil_alarm.TICK] = (alarm[gil_alarm.TICK] + 1) % 256
            alarm[gil_alarm.STOPPING] = bool(self._stop_signal or self._signalled())
            if not self._start_up_seconds and self._has_stepped():
                self._start_up_seconds = time.monotonic() - self._began
            call, is_same, previous = self._call, self._call is previous, self._call
            if not call or not is_same:
                continue
            call.seconds += elapsed
            if not call.stall and (call.is_parked or call.seconds > self._patience(call)):
                self.has_given_up = True
                call.given_up_at, call.stall = call.seconds, self._describe(call)
            if not call.stall:
                continue
            if call.is_parked or call.seconds > call.given_up_at + _INTERRUPTING_SECONDS:
                self._exit(call, call.stall)
            elif self._can_interrupt:
                signal.pthread_kill(self._watched_thread, signal.SIGURG)

    def _note_signals(self) -> None:
        with contextlib.suppress(BlockingIOError):
            for number in gil_alarm.STOP_SIGNALS.intersection(self._signals.recv(4096)):
                self._stop_signal = self._stop_signal or number

    def _patience(self, call: _Call) -> float:
        """Returns `run.stall_seconds`, or less once the run should be ending."""
        run, waits = self._config.run, [self._config.run.stall_seconds]
        if self._alarm[gil_alarm.STOPPING]:
            waits.append(_SIGNAL_PATIENCE)
        if call.activity == "close" or 0 < 60 * run.minutes < time.monotonic() - self._began:
            # Start-up made, reset and stepped one batch, so no healthy call takes much longer.
            batches = max(call.size / (self._config.actor.environments or call.size), 1)
            healthy = _LEAST_PATIENCE + 2 * batches * self._start_up_seconds
            waits.append(healthy if self._start_up_seconds else _STARTING_PATIENCE)
        return min(waits)

    def _describe(self, call: _Call) -> Stall:
        frames = traceback.walk_stack(sys._current_frames()[self._watched_thread])
        skipped = {*sys.stdlib_module_names, __name__, gil_alarm.__name__}
        frame, line = next(
            (frame, line)
            for frame, line in frames  # The innermost comes first.
            if not {name := frame.f_globals.get("__name__", ""), name.partition(".")[0]} & skipped
        )
        return Stall(
            f"Environment '{self._config.env.name}' stalled: its {call.activity} had not returned "
            f"after {call.seconds:.0f} s, at {frame.f_code.co_filename}:{line}."
        )

    def _exit(self, call: _Call, stall: Stall) -> None:
        with self._returning:
            if self._call is not call:
                return
            status, self._alarm[gil_alarm.IN_CALL] = 1, False  # Saving may hold the GIL for long.
            try:
                print(f"agent57: {stall} It cannot be interrupted.", file=sys.stderr, flush=True)
                status = self._before_exit(stall, self._stop_signal)
            except Exception as error:
                print(f"agent57: {error}", file=sys.stderr, flush=True)
            finally:
                os._exit(status)


@functools.cache
def _ignore_signals_of_forks() -> None:
    """A forked worker of an environment would report its own SIGTERM as this process's."""
    os.register_at_fork(after_in_child=functools.partial(signal.set_wakeup_fd, -1))


def probe_watched(config: Config, make_batch: BatchFactory | None = None) -> Probe:
    """Tries the environment before a run starts. By default it is the one that `env.name` names."""
    with Watchdog(config) as watchdog:
        return probe(watched(make_batch or deferred_batch_factory(config.env), watchdog.call))
