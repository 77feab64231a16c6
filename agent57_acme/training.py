"""Checks a run, claims its directory and starts it under its launch type."""

import contextlib
import os
import signal

from agent57_acme.cluster.file import Cluster
from agent57_acme.config import Config
from agent57_acme.errors import RunFailure
from agent57_acme.launch_types import launch_type
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.display import say
from agent57_acme.signals import noting_signals


def train(config: Config, run_dir: str | os.PathLike[str], cluster: Cluster | None = None) -> int:
    """Trains in a process that has not used JAX yet. Returns the signal that stopped it, or 0."""
    directory = RunDirectory(run_dir)
    directory.check(config)
    if notice := finished_notice(directory, config):
        say(notice)
        return 0

    launch = launch_type(config)
    plan, spec, lines = launch.check(config, directory, cluster)
    with noting_signals() as signals:
        spec = directory.claim(plan.config, spec)
        say("\n".join(lines))
        try:
            launch.start(plan, spec, directory, cluster, lambda: bool(signals))
        except Exception as error:
            with contextlib.suppress(RunFailure):  # The disk may be full.
                directory.update_summary(status="failed", error=str(error))
            raise
    if directory.read_summary()["stopped_by"] != "signal":
        return 0
    return signals[0] if signals else signal.SIGTERM  # Else it went straight to the coordinator.


def finished_notice(directory: RunDirectory, config: Config) -> str | None:
    """Says how to continue a finished run, if `config` asks for nothing that it has not done."""
    summary, asked = directory.read_summary(), config.run
    if summary.get("status") != "finished" or not directory.checkpoints.exists():
        return None
    steps = directory.checkpoints.load_progress().env_steps
    obstacles = []
    if 0 < asked.steps <= steps:
        obstacles.append("--steps")
    if summary.get("stopped_by") == "target":
        met = directory.load_config().run
        if asked.target_return <= met.target_return and asked.target_streak <= met.target_streak:
            obstacles.append("run.target_return")
    if not obstacles:
        return None
    remedy = " and ".join(obstacles)
    return f"{directory.path} has finished at {steps:,} steps. Raise {remedy} to continue it."
