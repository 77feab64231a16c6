"""Settles a run's settings, checks it, claims its directory and starts it."""

import contextlib
import dataclasses
import signal
from collections.abc import Callable
from typing import Any, NamedTuple

from agent57_acme.agent.builder import load_builder
from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import replace
from agent57_acme.config.unused import describe_unused
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.environments.registry import batch_factory, for_new_run, with_canonical_name
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import EndCallback, RowCallback, RunDirectory
from agent57_acme.runs.record import SETTINGS, Origin
from agent57_acme.system.children import call_in_child
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.system.signals import noting_signals
from agent57_acme.system.terminal import forget_warnings, say
from agent57_acme.training import defaults
from agent57_acme.training.checks import CheckedRun, check_launch
from agent57_acme.training.cluster.file import Cluster
from agent57_acme.training.memory import ReplayTooLargeError
from agent57_acme.training.monitoring.weights_and_biases import finish_wandb
from agent57_acme.training.plan import Plan
from agent57_acme.training.request import (
    ATARI_SHAPES,
    Request,
    check_budget,
    continued_settings,
    limits_reached,
)
from agent57_acme.training.single_process import SingleProcessRun
from agent57_acme.training.warm_start import warm_start

Caller = Callable[..., Any]  # Calls its first argument with the others, here or in a child.


class Outcome(NamedTuple):
    directory: RunDirectory
    signal: int  # The one that stopped the run, or 0.


class _Settled(NamedTuple):
    config: Config
    origin: Origin
    remarks: list[str]
    size_is_picked: bool = False


def train(
    request: Request,
    on_end: EndCallback,
    cluster: Cluster | None = None,
    on_row: RowCallback | None = None,
    call: Caller = call_in_child,
) -> Outcome:
    """Trains a new run, or continues one.

    Args:
        on_end, on_row: as for `RunDirectory`.
        call: runs whatever makes an environment or uses JAX before the launch. By default it
            forks, which only a process that has not used JAX yet can do.
    """
    forget_warnings()
    directory = RunDirectory(request.run_dir or defaults.default_directory(request), on_row, on_end)
    settled = _settle(request, directory, cluster, call)
    directory.check(settled.config, request.discard_replay)
    resuming = directory.checkpoints.exists()
    returning = request.own_checkpoint != "newest"
    if returning:
        settled.remarks.append(_describe_return(directory, request.checkpoint))
    elif notice := finished_notice(directory, settled.config):
        say(notice)
        return Outcome(directory, 0)
    check_budget(request, directory, settled.config)

    settled.remarks.extend(describe_unused(settled.config, request.overrides))
    plan, spec, lines = _check_or_shrink(settled, directory, cluster)
    first = None
    if settled.origin.init_from and not resuming:
        source = RunDirectory(settled.origin.init_from)
        if plan.config.run.launch == "single":  # Its check has started JAX, so it cannot fork.
            call = call_here
        first = call(warm_start, source, request.checkpoint, spec, plan.config)
        lines += first.lines
    with noting_signals() as signals:
        spec = directory.claim(plan.config, spec, settled.origin, request.discard_replay)
        try:
            if first:
                directory.checkpoints.save(first.state, first.progress, {}, keep=1)
            if returning:
                directory.checkpoints.return_to(request.checkpoint)
            if resuming:
                steps = directory.checkpoints.load_progress().env_steps
                lines.append(f"Resuming at {steps:,} steps.")
            say("\n".join(settled.remarks + lines))
            _launch(plan, spec, directory, cluster, lambda: bool(signals))
        except Exception as error:
            _record_failure(directory, error)
            raise
        finally:
            directory.release()
    if directory.read_summary()["stopped_by"] != "signal":
        return Outcome(directory, 0)
    # A signal that this process did not get went straight to the coordinator.
    return Outcome(directory, signals[0] if signals else signal.SIGTERM)


def call_here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def finished_notice(directory: RunDirectory, config: Config) -> str | None:
    """Says how to continue a finished run, if `config` asks for nothing that it has not done."""
    if not (directory.checkpoints.exists() and (obstacles := limits_reached(directory, config))):
        return None
    steps = directory.checkpoints.load_progress().env_steps
    remedy = " and ".join(obstacles)
    notice = f"{directory.path} has finished at {steps:,} steps. Raise {remedy} to continue it."
    return notice + " Steps count from the start of the run." * ("--steps" in obstacles)


def _settle(
    request: Request, directory: RunDirectory, cluster: Cluster | None, call: Caller
) -> _Settled:
    """Returns a run's settings. One with no checkpoint starts over if an environment is named."""
    starts_over = "env.name" in request.named or request.init_from
    has_settings = directory.holds_run() and (directory.path / SETTINGS).exists()
    if directory.checkpoints.exists() or (has_settings and not starts_over):
        config, origin, remark = continued_settings(request, directory)
        return _Settled(config, origin, [remark] if remark else [])

    named, size, remarks = request.named, None, []
    origin = request.origin()
    if request.sources or request.from_config is not None:
        config = load_config(request.sources, request.given)
        request.check_trust_in_files(config)
    elif request.init_from:
        source = RunDirectory(request.init_from)
        config = _inherited_settings(source.load_config(), request)
        request.check_trust(source.path, config)
        origin = dataclasses.replace(origin, presets=source.record.origin.presets)
        remarks.append(f"The settings are those of {source.path}, but for its budget and seed.")
    else:
        size, reason = call(defaults.pick_size, named)
        presets = [defaults.ALGORITHM, *filter(None, [size])]
        config = load_config(",".join(presets), request.overrides)
        origin = dataclasses.replace(origin, presets=presets)
        remarks.append(f"Picked --config {','.join(presets)}, since {reason}.")
    config = for_new_run(config, request.chosen)
    ignored = [key for key in ATARI_SHAPES if key in named and named[key] != config.flat()[key]]
    remarks += [f"{key} has no effect outside Atari." for key in ignored]
    if "run.launch" not in named:
        launch, reason = defaults.pick_launch(size, named, bool(cluster))
        if reason:
            config = replace(config, {"run.launch": launch})
            remarks.append(f"Picked --launch {launch}, since {reason}.")
    return _Settled(config, origin, remarks, size is not None and "replay.capacity" not in named)


def _inherited_settings(source: Config, request: Request) -> Config:
    """Returns the settings of the run whose weights a new run takes, under the new run's own."""
    asked = {"env.name": source.env.name, **request.overrides}
    name = with_canonical_name(load_config("", {"env.name": asked["env.name"]})).env.name
    dropped = ["run.", "actor.count", "actor.device", "learner.device"]
    # Another environment keeps only the Atari settings that shape the network.
    if name != source.env.name:
        dropped.append("env.")
    kept = ["run.launch", "run.log_seconds"]
    if is_atari(name) and is_atari(source.env.name):
        kept += ATARI_SHAPES
    settings = {
        setting: value
        for setting, value in source.flat().items()
        if setting in kept or not setting.startswith(tuple(dropped))
    }
    return replace(load_config("", settings), asked)


def _describe_return(directory: RunDirectory, checkpoint: str) -> str:
    """Raises unless the run can go on from `checkpoint`."""
    if checkpoint == "best":
        raise InputError(
            "The best weights have no optimiser state, so a run cannot resume from them. Give a "
            "checkpoint's number, or start a new run from them with --init-from."
        )
    steps = directory.checkpoints.load_progress(checkpoint).env_steps
    return f"Going back to checkpoint {int(checkpoint)}, which was saved after {steps:,} steps."


def _check_or_shrink(
    settled: _Settled, directory: RunDirectory, cluster: Cluster | None
) -> CheckedRun:
    """Checks the run. A replay whose size was picked, and not named, shrinks to fit the memory."""
    try:
        return check_launch(settled.config, directory, cluster)
    except ReplayTooLargeError as error:
        if not settled.size_is_picked:
            raise
        settled.remarks.append(f"Picked replay.capacity = {error.capacity:,}, to fit the memory.")
        smaller = replace(settled.config, {"replay.capacity": error.capacity})
    return check_launch(smaller, directory, cluster)


def _launch(
    plan: Plan,
    spec: Spec,
    directory: RunDirectory,
    cluster: Cluster | None,
    signalled: Callable[[], bool],
) -> None:
    if plan.config.run.launch == "single":
        with ending_with_this_process():
            builder, make_batch = load_builder(plan.config), batch_factory(plan.config.env)
            SingleProcessRun(plan, builder, spec, make_batch, directory, signalled).run()
    else:  # The Acme stack is imported only now, so that bad input is refused without that wait.
        from agent57_acme.training.launchpad.launcher import launch

        launch(plan, spec, directory, cluster, signalled)


def _record_failure(directory: RunDirectory, error: Exception) -> None:
    with contextlib.suppress(RunFailure, InputError):  # The disk may be full.
        directory.update_summary(status="failed", error=str(error))
        directory.on_end(directory.path)
    finish_wandb(directory)
    if isinstance(error, FloatingPointError) and len(kept := directory.checkpoints.numbers()) > 1:
        say(
            "If the newest checkpoint had diverged too, --checkpoint N resumes from an earlier "
            f"one. These are kept: {', '.join(map(str, kept))}."
        )
