"""One Launchpad node in a forked process.

Forking imports the libraries once and shares their memory. That is safe as long as the parent
has started no thread, and neither JAX's backend nor gRPC.
"""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import setproctitle
from launchpad.launch.worker_manager import WorkerManager

from agent57_acme.errors import InputError, RunFailure
from agent57_acme.system.children import Child, describe_exit
from agent57_acme.training.launchpad.heartbeat import Heartbeat

_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_CRASHED, _BAD_INPUT, _FATAL = 1, 2, 3  # Exit statuses. Only a crash is worth a restart.
_MESSAGE_BYTES = 4000
_LOG_TAIL_LINES = 20


class Crash(RunFailure):
    """A node has died or stalled, and might do better if started again."""


class NodeProcess:
    def __init__(
        self, name: str, node: Any, title: str, log: Path | None, stall_seconds: float
    ) -> None:
        """Starts `node`. Without a `log`, it writes to this process's standard error."""
        self.name, self._log, self.heartbeat = name, log, Heartbeat(stall_seconds)
        self._error_text: Any = multiprocessing.RawArray(ctypes.c_char, _MESSAGE_BYTES)
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # Until the child has its handlers.
        try:
            self.child = Child.fork(lambda: self._run(node, f"agent57 {name} {title}"))
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def check(self, elapsed: float) -> None:
        """Raises if the node has failed. A stalled one is killed."""
        status = self.child.poll()
        if status is None and (stall := self.heartbeat.stall(self.child.pid, elapsed)):
            self._log_threads()
            self.child.kill()
            raise Crash(self._describe(stall))
        if not status:
            return
        error_text = self._error_text.value.decode(errors="replace")
        if status in (_BAD_INPUT, _FATAL) and error_text:
            raise (InputError if status == _BAD_INPUT else RunFailure)(error_text)
        raise Crash(self._describe(describe_exit(status), error_text))

    def name_stall(self, seconds: float) -> str | None:
        """Says, once for each call, that a call to an environment has lasted over `seconds`."""
        if self.child.poll() is not None or not (call := self.heartbeat.take_long_call(seconds)):
            return None
        self._log_threads()
        place = f" {self._log} shows where." if self._log else ""
        return f"Warning: the environment of {self.name} has stalled: {call}.{place}"

    def _log_threads(self) -> None:
        os.kill(self.child.pid, signal.SIGUSR2)
        time.sleep(0.2)

    def _describe(self, cause: str, error_text: str = "") -> str:
        """Returns a line that gives the cause, followed by the end of the node's output."""
        if self._log and not error_text:
            with contextlib.suppress(OSError), self._log.open("rb") as log:
                log.seek(max(self._log.stat().st_size - _MESSAGE_BYTES, 0))
                error_text = log.read().decode(errors="replace")
        heading = [f"The end of {self._log}:"] if self._log else []
        tail = error_text.splitlines()[-_LOG_TAIL_LINES:]
        return "\n".join([f"The {self.name} node {cause}.", *heading, *tail])

    def _run(self, node: Any, title: str) -> NoReturn:
        status = _CRASHED
        try:
            if self.name != "coordinator":  # It must stay in the terminal's foreground.
                os.setpgrp()
            setproctitle.setproctitle(title)
            self._redirect_output()
            faulthandler.register(signal.SIGUSR2, file=2)
            self.heartbeat.adopt()
            WorkerManager(register_in_thread=True)  # Turns SIGTERM into `lp.stop_event`.
            for from_terminal in (signal.SIGINT, signal.SIGHUP):  # The launcher deals with these.
                signal.signal(from_terminal, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            node.function()
            status = 0
        except BaseException as error:
            message = traceback.format_exc()
            if isinstance(error, InputError | RunFailure | FloatingPointError):
                status = _BAD_INPUT if isinstance(error, InputError) else _FATAL
                message = f"{error} (In the {self.name} node.)"
            self._error_text.value = message.encode(errors="replace")[1 - _MESSAGE_BYTES :]
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(status)  # Threads blocked in Reverb would hold up a normal exit.

    def _redirect_output(self) -> None:
        if self._log:
            os.dup2(os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666), 2)
        if self.name != "coordinator":  # Its output is the progress on the terminal.
            os.dup2(2, 1)
        with contextlib.suppress(OSError):  # If the disk is full, the next save reports it.
            os.write(2, f"{time.ctime()}: {self.name} starts as process {os.getpid()}\n".encode())
