"""What a user asks of a run, and the settings that follow for a run that exists."""

import dataclasses
import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.config.fields import Kind
from agent57_acme.config.loading import (
    SIZES,
    preset_names,
    presets_in,
    recipe,
    replace,
    settings_by_source,
    split_sources,
)
from agent57_acme.config.schema import settings_of
from agent57_acme.environments.registry import with_canonical_name
from agent57_acme.errors import InputError
from agent57_acme.replay.device import ring_rows
from agent57_acme.replay.device_files import count_saved_blocks
from agent57_acme.runs import formats
from agent57_acme.runs.changes import changes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.record import SETTINGS, Origin, is_run
from agent57_acme.runs.user_code import require_trust

# They shape a game's frames and actions, and so the network. Presets set no other Atari setting.
ATARI_SHAPES = ("env.frame_stack", "env.frame_size", "env.action_repeat", "env.full_action_set")
_SHRINKING = settings_of(Kind.LIMITS_SAVED)


@dataclasses.dataclass(frozen=True)
class Request:
    sources: str = ""  # Presets and files. With none, a new run's presets are picked for it.
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # By `section.key`.
    run_dir: str | os.PathLike[str] | None = None
    init_from: str | os.PathLike[str] | None = None
    checkpoint: str = "newest"  # Of `init_from` if that is given, else of the run itself.
    trust_code: bool = False
    discard_replay: bool = False
    from_config: Mapping[str, Any] | None = None  # A `Config`'s settings, under the overrides.

    def with_config(self, config: Config) -> "Request":
        presets, settings = recipe(config)
        given = {name: value for name, value in settings.items() if value or name != "env.name"}
        return dataclasses.replace(self, sources=",".join(presets), from_config=given)

    @property
    def given(self) -> dict[str, Any]:
        """The settings that override all presets and files."""
        return {**(self.from_config or {}), **self.overrides}

    @property
    def own_checkpoint(self) -> str:
        """The checkpoint of the run itself from which it goes on."""
        return "newest" if self.init_from else self.checkpoint

    @property
    def presets(self) -> list[str]:
        return presets_in(self.sources)

    @property
    def named(self) -> dict[str, Any]:
        """The settings that the user's own files and overrides give."""
        return settings_by_source(self.sources).files | self.given

    @property
    def chosen(self) -> set[str]:
        """The names in `named`, but for the Atari settings that were copied from a preset.

        A list of most settings, as `agent57 config` prints one, has the presets' values in it.
        """
        named = set(self.named)
        is_listing = 2 * len(named) > len(Config().flat())
        return named.difference(ATARI_SHAPES if is_listing else ()).union(self.overrides)

    def origin(self) -> Origin:
        files = settings_by_source(self.sources).files
        return Origin(
            self.presets if self.presets or self.from_config is None else None,
            {name: repr(value) for name, value in files.items()},
            str(RunDirectory(self.init_from).path) if self.init_from else "",
        )

    def check_trust(self, run: Path, config: Config) -> None:
        """Raises if `config` has code from `run` that the user has not named or trusted."""
        if not self.trust_code:
            elsewhere = [s for s in split_sources(self.sources) if not _run_holding(s)]
            named = settings_by_source(",".join(elsewhere)).files.keys() | self.given.keys()
            require_trust(run, config, exempt=named)

    def check_trust_in_files(self, config: Config) -> None:
        """Checks settings files inside run directories. Naming one does not trust its plug-ins."""
        for source in split_sources(self.sources):
            if run := _run_holding(source):
                self.check_trust(run, config)


def continued_settings(request: Request, directory: RunDirectory) -> tuple[Config, Origin, str]:
    """Returns the run's own settings under those that `request` names, and a remark or "".

    Presets only begin a run. A file's setting applies unless the run has read that value before,
    since an override may have replaced it then.
    """
    saved, earlier, asked = directory.load_config(), directory.record.origin, request.origin()
    named = {
        name: value
        for name, value in settings_by_source(request.sources).files.items()
        if earlier.file_settings.get(name) != repr(value)
    } | request.given
    if "run.steps" in request.given and "run.minutes" not in request.named:
        named["run.minutes"] = 0  # The earlier time limit belonged to the earlier step budget.
    config = replace(saved, named)
    if config.env.name != saved.env.name:
        config = replace(config, {"env.name": with_canonical_name(config).env.name})
    request.check_trust(directory.path, config)
    _check_origin(request, earlier, config, directory.path)
    for change in changes(directory.trained_config(), config):
        if change.name in _SHRINKING and change.after < change.before and change.name not in named:
            raise InputError(
                f"In {directory.path / SETTINGS}, {change}, which would delete some of what is "
                f"saved. Put it back, or confirm it with --set {change.name}={change.after}."
            )
    origin = dataclasses.replace(earlier, file_settings=earlier.file_settings | asked.file_settings)
    return config, origin, _preset_remark(request, config)


def limits_reached(directory: RunDirectory, config: Config) -> list[str]:
    """Returns the limits in `config` that must be raised before a finished run can go on."""
    summary, asked, checkpoints = directory.read_summary(), config.run, directory.checkpoints
    if summary.get("status") != "finished":
        return []
    steps = checkpoints.load_progress().env_steps if checkpoints.exists() else summary["env_steps"]
    limits = ["--steps"] if 0 < asked.steps <= steps else []
    if summary.get("stopped_by") == "target":
        met = directory.trained_config().run
        if asked.target_return <= met.target_return and asked.target_streak <= met.target_streak:
            limits.append("run.target_return")
    return limits


def check_budget(request: Request, directory: RunDirectory, config: Config) -> None:
    """Raises if a new step budget is spent already, or has no room for the saved replay."""
    if not directory.checkpoints.exists():
        return
    steps = config.run.steps
    if steps in (0, directory.trained_config().run.steps):
        return
    made = directory.checkpoints.load_progress(request.own_checkpoint).env_steps
    if steps <= made:
        raise InputError(
            f"{directory.path} has made {made:,} steps already, and --steps counts from the "
            f"start of the run. For {steps:,} more, give --steps {made + steps}."
        )
    # A single process sizes replay to its budget, and replay may be newer than the checkpoint.
    rows, most_rows = ring_rows(config), ring_rows(replace(config, {"run.steps": 0}))
    if config.run.launch != "single" or request.discard_replay or rows == most_rows:
        return
    if rows < directory.earlier_replay(config).measure(count_saved_blocks):
        raise InputError(
            f"The replay of {directory.path} is from later in the run than its checkpoint, and "
            f"--steps {steps} would keep only part of it. Give more steps, or add --discard-replay."
        )


def _run_holding(source: str) -> Path | None:
    folder = Path(source).expanduser().absolute().parent
    return folder if source not in preset_names() and is_run(folder) else None


def _check_origin(request: Request, earlier: Origin, config: Config, run: Path) -> None:
    if earlier.presets is None:
        settings, named = config.flat(), request.named
        new = [p for p in request.presets if not formats.could_come_from(p, settings, named)]
    else:
        by_default = ["agent57"] * all(preset in SIZES for preset in earlier.presets)
        new = [preset for preset in request.presets if preset not in earlier.presets + by_default]
    if new:
        raise InputError(
            f"{run} holds a run that did not begin with the preset '{new[0]}'. Choose another "
            "--run-dir for a new run, or leave out --config to continue this one."
        )
    if request.init_from and not earlier.init_from:
        raise InputError(
            f"--init-from begins a new run, but {run} holds one already. Choose another --run-dir."
        )
    if request.init_from and request.origin().init_from != earlier.init_from:
        raise InputError(
            f"{run} holds a run that began from {earlier.init_from}. Choose another --run-dir for "
            "a new run, or leave out --init-from to continue this one."
        )


def _preset_remark(request: Request, config: Config) -> str:
    values, named = config.flat(), request.named
    differing = [
        name
        for name, value in settings_by_source(request.sources).presets.items()
        if name not in named and _as_lists(values.get(name, value)) != _as_lists(value)
    ]
    if not differing:
        return ""
    names = textwrap.shorten(", ".join(differing), 150, placeholder=" and more")
    return f"The run keeps its own values where the presets have others: {names}."


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple | list) else value
