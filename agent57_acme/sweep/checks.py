"""Decides, before anything starts, which runs are left and whether they can work."""

import dataclasses

from agent57_acme.agent.builder import make_networks
from agent57_acme.agent.checked_loss import try_out_loss
from agent57_acme.config import Config, load_config
from agent57_acme.config.fields import Kind
from agent57_acme.config.loading import replace
from agent57_acme.config.schema import settings_of
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.errors import InputError
from agent57_acme.runs import formats
from agent57_acme.runs.changes import Change, changes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.files import read_object
from agent57_acme.runs.user_code import PLUG_INS, changed_modules
from agent57_acme.sweep.grid import SweepRun, blaming
from agent57_acme.system import machine
from agent57_acme.system.children import call_in_child
from agent57_acme.system.terminal import say
from agent57_acme.training.request import limits_reached
from agent57_acme.training.stalls import probe_watched

_NO_EFFECT_ON_RESULTS, _FITTED_WHEN_ZERO = settings_of(Kind.BOOKKEEPING), settings_of(Kind.FITTED)


def select_pending(
    asked: list[SweepRun], list_all: bool, allow_changed_code: bool = False
) -> list[SweepRun]:
    """Returns the runs that have training left, and says how the sweep stands."""
    runs = [_with_own_settings(run) for run in asked]
    pairs = zip(runs, asked, strict=True)
    if kept := sorted({name for own, new in pairs for name in _changes(own.config, new.config)}):
        say(
            f"Runs that have begun keep their values where presets have changed: {', '.join(kept)}."
        )
    _check_code(runs, allow_changed_code)
    states = [_inspect(run) for run in runs]
    pending = [run for run, (state, _) in zip(runs, states, strict=True) if state != "finished"]
    call_in_child(_try_each_case, pending)
    for run, (state, changed) in zip(runs, states, strict=True):
        if list_all or changed:
            say(f"{state:<8}  {run.name}  {run.path}" + (f"  ({changed})" if changed else ""))
    new, finished = sum(state == "new" for state, _ in states), len(runs) - len(pending)
    say(f"Runs: {finished:,} finished, {len(pending) - new:,} to resume, {new:,} new.")
    return pending


def _with_own_settings(run: SweepRun) -> SweepRun:
    """A run that has begun keeps each setting that it took from a preset or a default."""
    directory = RunDirectory(run.path)
    if not directory.checkpoints.exists():
        return run
    saved, asked = directory.load_config().flat(), run.config.flat()
    earlier = read_object(run.request_file)
    if earlier:
        same_presets = earlier.get("presets") == sorted(run.presets)
    else:
        same_presets = all(formats.could_come_from(p, saved, run.named) for p in run.presets)
    if not same_presets:
        return run
    # Code is named by the sweep alone, since the run directory may be someone else's.
    code = [name for name in PLUG_INS if ":" in saved[name] and saved[name] != asked[name]]
    given = {*run.named, *earlier.get("named", []), *code}
    own = load_config("", saved | {name: asked[name] for name in given & asked.keys()})
    return dataclasses.replace(run, config=own)


def _check_code(runs: list[SweepRun], allow_changed_code: bool) -> None:
    """Raises if a plug-in has been edited since some of the runs began, unless that is allowed."""
    changed = {
        run.path: modules
        for run in runs
        if (directory := RunDirectory(run.path)).checkpoints.exists()
        and (modules := changed_modules(directory.record.code, run.config))
    }
    if not changed:
        return
    names = ", ".join(sorted({name for modules in changed.values() for name in modules}))
    message = (
        f"The code of {names} has changed since {len(changed):,} of these runs began, such as "
        f"{next(iter(changed))}."
    )
    if not allow_changed_code:
        raise InputError(
            f"{message} Choose another directory or variant name to run them again, or add "
            "--allow-changed-code to keep their results."
        )
    say(message)


def _inspect(run: SweepRun) -> tuple[str, str]:
    """Returns "new", "resume" or "finished", and the settings that have changed."""
    directory = RunDirectory(run.path)
    summary = directory.read_summary()
    # `train` would give a run with only a time limit more time, but a sweep gives it that once.
    had_its_time = (summary.get("status"), summary.get("stopped_by")) == ("finished", "minutes")
    if (had_its_time and not run.config.run.steps) or limits_reached(directory, run.config):
        return "finished", _check_finished(run, directory.load_config())
    try:
        directory.check(run.config)
    except InputError as error:
        raise InputError(str(error).replace("--run-dir", "directory or variant name")) from error
    if not summary.get("env_steps"):
        return "new", ""
    return "resume", "; ".join(map(str, _changes(directory.load_config(), run.config).values()))


def _check_finished(run: SweepRun, saved: Config) -> str:
    """Refuses a result that other settings made. Another step budget is only pointed out."""
    changed = _changes(saved, run.config)
    budget = changed.pop("run.steps", "")
    if run.config.run.steps:
        # With a step budget, the time limit does not affect the result.
        changed.pop("run.minutes", None)
    if changed:
        raise InputError(
            f"{run.path} finished with other settings: {'; '.join(map(str, changed.values()))}. "
            "Restore them, choose another directory or variant name, or remove that run."
        )
    return str(budget)


def _changes(saved: Config, asked: Config) -> dict[str, Change]:
    """Returns those that bear on results."""
    return {
        change.name: change
        for change in (changes(saved, asked) if saved != asked else [])
        if change.name not in _NO_EFFECT_ON_RESULTS
        and (change.after or change.name not in _FITTED_WHEN_ZERO)
    }


def _try_each_case(runs: list[SweepRun]) -> None:
    machine.prepare_process("cpu", 1)
    first_of_each: dict[str, SweepRun] = {}
    for run in runs:
        first_of_each.setdefault(_case(run.config), run)
    for run in first_of_each.values():
        with blaming(run.variant, run.environment):
            _try_parts(run.config)


def _case(config: Config) -> str:
    """Returns a key that is equal for runs that differ only in their seed or their Atari game."""
    name = "atari" if is_atari(config.env.name) else config.env.name
    return repr(replace(config, {"run.seed": 0, "env.name": name}))


def _try_parts(config: Config) -> None:
    """Makes the environment and the plug-ins, which check their own options."""
    networks = make_networks(probe_watched(config).spec, config)
    networks.weight_shapes()
    if networks.builder:
        try_out_loss(networks)
