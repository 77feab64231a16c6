"""Checks a run, claims its directory and starts it under its launch type."""

import math
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from agent57_acme import compat, machine
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.spec import Spec
from agent57_acme.config import Config
from agent57_acme.environments.batch import EnvironmentBatch
from agent57_acme.environments.registry import batch_factory
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.monitor import say
from agent57_acme.runs.plan import Plan, check_run
from agent57_acme.single import SingleProcessRun

Signalled = Callable[[], bool]
_SECOND_CTRL_C_SECONDS = 10.0  # Sooner is a double tap, or a wrapper passing the signal on.


def train(config: Config, run_dir: str | os.PathLike[str]) -> int:
    """Trains in a process that has not used JAX yet. Returns the signal that stopped it, or 0."""
    directory = RunDirectory(run_dir)
    directory.check(config)
    done = directory.checkpoints.load_progress().env_steps
    if 0 < config.run.steps <= done and directory.read_summary().get("status") == "finished":
        say(f"{directory.path} has finished at {done:,} steps. Raise --steps to continue it.")
        return 0

    check, launch = _LAUNCH_TYPES[config.run.launch]
    plan, spec, lines = check(config)
    signals = _note_signals()
    spec = directory.claim(plan.config, spec)
    lines.append(f"Writing to {directory.path}")
    if directory.checkpoints.exists():
        lines.append(f"Resuming at {done:,} steps. Replay and the bandits start empty.")
    say("\n".join(lines))
    try:
        launch(plan, spec, directory, lambda: bool(signals))
    except Exception as error:
        directory.update_summary(status="failed", error=str(error))
        raise
    if directory.read_summary()["stopped_by"] != "signal":
        return 0
    return signals[0] if signals else signal.SIGTERM  # Else it went straight to the coordinator.


def _note_signals() -> list[int]:
    """Returns a list that stop signals join. A later, second Ctrl-C gives up on saving."""
    signals: list[int] = []
    first_at = math.inf

    def note(number: int, frame: object) -> None:
        nonlocal first_at
        if number == signal.SIGINT and time.monotonic() - first_at > _SECOND_CTRL_C_SECONDS:
            os._exit(128 + number)
        first_at = min(first_at, time.monotonic())
        signals.append(number)

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        signal.signal(number, note)
    return signals


def _check_here(config: Config) -> tuple[Plan, Spec, list[str]]:
    device = config.learner.device if config.run.launch == "single" else "cpu"
    machine.prepare_process(device, machine.available_cores())
    return check_run(config, batch_factory(config.env))


def _check_in_child(config: Config) -> tuple[Plan, Spec, list[str]]:
    """Users' code may start threads or JAX, after which this process could not fork its nodes."""
    compat.require_stack()
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, machine.die_with, (os.getpid(),)) as child:
        return child.submit(_check_here, config).result()


def _launch_single(plan: Plan, spec: Spec, directory: RunDirectory, signalled: Signalled) -> None:
    networks, make_batch = Networks(spec, plan.config), batch_factory(plan.config.env)
    SingleProcessRun(plan, networks, make_batch, directory).run(signalled)


def _launch_processes(
    plan: Plan, spec: Spec, directory: RunDirectory, signalled: Signalled
) -> None:
    from agent57_acme.distributed import job, launcher, program

    def make_batch(size: int, seed: int, threads: int) -> EnvironmentBatch:
        return batch_factory(plan.config.env)(size, seed, threads)  # Imports in the node.

    built = program.build_program(job.Job(plan, spec, make_batch, directory))
    launcher.launch(built, directory, signalled)


_LAUNCH_TYPES = {
    "local_mp": (_check_in_child, _launch_processes),
    "single": (_check_here, _launch_single),
}
