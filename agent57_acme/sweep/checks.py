"""Decides, before anything starts, which runs are left and whether they can work."""

from typing import Any

from agent57_acme import machine
from agent57_acme.algorithm.networks import Networks
from agent57_acme.children import call_in_child
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.environments.batch import probe_spec
from agent57_acme.environments.games import is_atari
from agent57_acme.environments.registry import batch_factory
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.display import say
from agent57_acme.sweep.grid import Run, blaming

_NO_EFFECT_ON_RESULTS = {
    "run.log_seconds",
    "run.checkpoint_seconds",
    "run.checkpoints_kept",
    "run.check_memory",
    "run.save_replay",
    "run.replay_directory",
    "run.stall_seconds",
    "run.max_restarts",
}
_FITTED_WHEN_ZERO = {"actor.count", "actor.environments"}


def select_pending(runs: list[Run], list_all: bool) -> list[Run]:
    """Returns the runs that have training left, and says how the sweep stands."""
    states = [_inspect(run) for run in runs]
    pending = [run for run, (state, _) in zip(runs, states, strict=True) if state != "finished"]
    call_in_child(_try_each_case, pending)
    for run, (state, changes) in zip(runs, states, strict=True):
        if list_all or changes:
            say(f"{state:<8}  {run.name}  {run.path}" + (f"  ({changes})" if changes else ""))
    new, finished = sum(state == "new" for state, _ in states), len(runs) - len(pending)
    say(f"Runs: {finished:,} finished, {len(pending) - new:,} to resume, {new:,} new.")
    return pending


def _inspect(run: Run) -> tuple[str, str]:
    """Returns "new", "resume" or "finished", and the settings that have changed."""
    directory = RunDirectory(run.path)
    summary = directory.read_summary()
    if summary.get("status") == "finished" and not _has_steps_left(run.config, summary):
        return "finished", _check_finished(run, directory.load_config())
    try:
        directory.check(run.config)
    except InputError as error:
        raise InputError(str(error).replace("--run-dir", "directory or variant name")) from error
    if not summary.get("env_steps"):
        return "new", ""
    return "resume", "; ".join(_changes(directory.load_config(), run.config).values())


def _has_steps_left(config: Config, summary: dict[str, Any]) -> bool:
    return summary.get("stopped_by") != "target" and config.run.steps > summary["env_steps"]


def _check_finished(run: Run, saved: Config) -> str:
    """Refuses a result that other settings made. Another step budget is only pointed out."""
    changes = _changes(saved, run.config)
    budget = changes.pop("run.steps", "")
    if run.config.run.steps:
        changes.pop("run.minutes", None)  # It only divided the run into sittings.
    if changes:
        raise InputError(
            f"{run.path} finished with other settings: {'; '.join(changes.values())}. "
            "Restore them, choose another directory or variant name, or remove that run."
        )
    return budget


def _changes(saved: Config, asked: Config) -> dict[str, str]:
    before = saved.flat()
    return {
        name: f"{name} was {before[name]!r} and is now {value!r}"
        for name, value in asked.flat().items()
        if value != before[name]
        and name not in _NO_EFFECT_ON_RESULTS
        and (value or name not in _FITTED_WHEN_ZERO)
    }


def _try_each_case(runs: list[Run]) -> None:
    machine.prepare_process("cpu", 1)
    first_of_each: dict[str, Run] = {}
    for run in runs:
        first_of_each.setdefault(_case(run.config), run)
    for run in first_of_each.values():
        with blaming(run.variant, run.environment):
            _try_parts(run.config)


def _case(config: Config) -> str:
    """Is the same for runs that differ only in their seed or their Atari game."""
    name = "atari" if is_atari(config.env.name) else config.env.name
    return repr(replace(config, {"run.seed": 0, "env.name": name}))


def _try_parts(config: Config) -> None:
    """Makes the environment and the plug-ins, which check their own options."""
    Networks(probe_spec(batch_factory(config.env)), config).weight_shapes()
