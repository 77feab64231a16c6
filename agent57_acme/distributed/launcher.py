"""Runs a Launchpad program as supervised local processes.

Stock `local_mp` misses a dead node, exits 0 on Ctrl-C and leaves nodes behind when it is killed.
Nodes here are forked, so the libraries are imported once and their memory is shared. That is
safe as long as this process has started neither JAX's backend nor gRPC.
"""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NoReturn

import launchpad as lp
import setproctitle
from absl import flags
from launchpad.launch.worker_manager import WorkerManager

from agent57_acme import machine
from agent57_acme.errors import RunFailure
from agent57_acme.runs.directory import RunDirectory

_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_SAVE_SECONDS = 300.0  # A CPU may be several long updates behind.
_LOG_TAIL_LINES = 20


def launch(program: lp.Program, directory: RunDirectory, signalled: Callable[[], bool]) -> None:
    """Runs until the coordinator ends, and leaves no process. Tells it to stop once `signalled`.

    Raises:
        RunFailure: if a node dies. The learner first gets the chance to save.
    """
    flags.FLAGS(["agent57", "--lp_termination_notice_secs=-1"])
    nodes = _bind(program)
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # Until each process has its handlers.
    logs = {name: directory.logs / f"{name}.log" for name in nodes}
    fork = multiprocessing.get_context("fork")
    processes = {
        name: fork.Process(target=_run_node, args=(name, node, logs[name], os.getpid()))
        for name, node in nodes.items()
    }
    try:
        for process in processes.values():
            process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        if failed := _wait(processes, signalled):
            message = _describe_failure(failed, processes[failed].exitcode or 0, logs[failed])
            processes["learner"].terminate()
            processes["learner"].join(_SAVE_SECONDS)
            raise RunFailure(message)
    finally:
        _kill(processes.values())


def _bind(program: lp.Program) -> dict[str, Any]:
    """Does for each node what `lp.launch` would, and returns the nodes by name."""
    nodes = {}
    for label, group in program.groups.items():
        for number, node in enumerate(group):
            # The coordinator's exit ends the program, so `lp.stop` has nothing to do.
            node.launch_context.initialize(lp.LaunchType.LOCAL_MULTI_PROCESSING, None, lambda: None)
            for handle in node.input_handles:
                handle.connect(node, label)
            node.bind_addresses()
            nodes[f"{label}_{number}" if label in ("actor", "evaluator") else label] = node
    return nodes


def _run_node(name: str, node: Any, log: Path, launcher: int) -> NoReturn:
    status = 1
    try:
        machine.die_with(launcher)
        setproctitle.setproctitle(f"agent57 {name} {log.parent.parent}")
        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.write(descriptor, f"{time.ctime()}: {name} starts as process {os.getpid()}\n".encode())
        os.dup2(descriptor, 2)
        if name != "coordinator":  # Its output is the progress on the terminal.
            os.dup2(descriptor, 1)
        WorkerManager(register_in_thread=True)  # Turns SIGTERM into `lp.stop_event`.
        for from_terminal in (signal.SIGINT, signal.SIGHUP):  # The launcher deals with these.
            signal.signal(from_terminal, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        node.function()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)  # Threads blocked in Reverb would hold up a normal exit.


def _wait(processes: dict[str, Any], signalled: Callable[[], bool]) -> str | None:
    """Returns the name of the first node to fail, or None once the coordinator has finished."""
    told = False
    while True:
        if signalled() and not told:
            processes["coordinator"].terminate()
            told = True
        running = [process.sentinel for process in processes.values() if process.exitcode is None]
        for name, process in processes.items():  # Replay comes first: its death fells others.
            if process.exitcode:
                return name
        if processes["coordinator"].exitcode == 0:
            return None
        multiprocessing.connection.wait(running, timeout=0.1)


def _kill(processes: Iterable[BaseProcess]) -> None:
    started = [process for process in processes if process.pid]
    for process in started:
        process.kill()
    for process in started:
        process.join()


def _describe_failure(name: str, exit_code: int, log: Path) -> str:
    if exit_code < 0:
        cause = f"was killed by {signal.Signals(-exit_code).name}"
        if exit_code == -signal.SIGKILL:
            cause += ", perhaps for lack of memory"
    else:
        cause = f"failed with status {exit_code}"
    tail = log.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINES:] if log.exists() else []
    return "\n".join([f"The {name} node {cause}. The end of {log}:", *tail])
