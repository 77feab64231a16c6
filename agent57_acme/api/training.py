"""Training from Python: in the caller's own process, which may be a notebook's."""

import contextlib
import dataclasses
import itertools
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agent57_acme.agent.builder import Builder, naming_builder
from agent57_acme.agent.single_actor import SavedPolicy
from agent57_acme.config import Config
from agent57_acme.config.loading import flatten
from agent57_acme.errors import InputError
from agent57_acme.report import write_run_report
from agent57_acme.runs.directory import RowCallback, RunDirectory
from agent57_acme.runs.files import read_rows
from agent57_acme.runs.policy import load_policy
from agent57_acme.system.importing import under_its_name
from agent57_acme.training import defaults, start
from agent57_acme.training.request import Request


@dataclasses.dataclass(frozen=True)
class Run:
    """A run directory, which can be given wherever its path can."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def summary(self) -> dict[str, Any]:
        return RunDirectory(self.path).read_summary()

    @property
    def config(self) -> Config:
        return RunDirectory(self.path).load_config()

    def metrics(self, stream: str = "training") -> list[dict[str, Any]]:
        """Returns the rows of "training" or "evaluation", as `pandas.DataFrame` takes them."""
        if stream not in ("training", "evaluation"):
            raise InputError(f"The metrics are 'training' and 'evaluation', not {stream!r}.")
        return read_rows(RunDirectory(self.path).metrics / f"{stream}.jsonl")

    def load_policy(self, **options: Any) -> SavedPolicy:
        return load_policy(self.path, **options)


def train(
    env: str | Callable[[int], Any] | None = None,
    config: Config | str | os.PathLike[str] | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    steps: float | None = None,
    seed: int | None = None,
    callback: RowCallback | None = None,
    init_from: str | os.PathLike[str] | None = None,
    *,
    minutes: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    checkpoint: str | int = "newest",
    trust_code: bool = False,
    discard_replay: bool = False,
    builder: Builder | type[Builder] | None = None,
) -> Run:
    """Does what `agent57 train --launch single` does, and returns the run once it has ended.

    Args:
        env: a name that `--env` takes, or a function from a seed to an environment.
        config: a `Config`, or what `--config` takes. By default presets are picked to suit `env`.
        run_dir: a new directory or a run to continue. By default a new one under `runs/`.
        steps: environment steps, counted from the start of the run.
        seed: of the networks, the environments and exploration.
        callback: gets each row of metrics, and stops the run by returning True.
        init_from: a run whose weights the new run starts from.
        minutes: a time limit.
        overrides: settings by `section.key`.
        checkpoint: which one of `init_from` to take or, without that, to resume from.
        trust_code: whether to import code that someone else's run names.
        discard_replay: whether to delete the saved replay of a run that is continued.
        builder: a subclass of `Builder`, or an instance, whose settings are then the default.

    Raises:
        KeyboardInterrupt: after Ctrl-C, once the run has saved.
    """
    if not (env is None or isinstance(env, str) or callable(env)):
        raise InputError(f"env is a name, or a function from a seed to an environment, not {env}.")
    if not (config is None or isinstance(config, Config | str | os.PathLike)):
        raise InputError("config is a Config, presets or a file. Give a dict as `overrides`.")
    if not (callback is None or callable(callback)):
        raise InputError(f"callback is a function of a row of metrics, not {callback!r}.")
    overrides = dict(flatten(overrides or {}))
    if overrides.get("run.launch", "single") != "single":
        raise InputError("a57.train stays in this process. For local_mp, use a57.make_program.")

    if isinstance(builder, Builder) and config is None:
        config = builder.config
    with (
        under_its_name(env) if callable(env) else contextlib.nullcontext(env) as name,
        naming_builder(builder, config if isinstance(config, Config) else None) as named_builder,
    ):
        shorthands = {
            "env.name": name,
            "run.steps": steps,
            "run.seed": seed,
            "run.minutes": minutes,
        }
        settings = {
            **overrides,
            **{key: value for key, value in shorthands.items() if value is not None},
            **named_builder,
            "run.launch": "single",
        }
        request = Request(
            "" if isinstance(config, Config) else os.fspath(config or ""),
            settings,
            run_dir,
            init_from,
            str(checkpoint),
            trust_code,
            discard_replay,
        )
        if isinstance(config, Config):
            request = request.with_config(config)
        if run_dir is None:
            unused = _unused(defaults.default_directory(request))
            request = dataclasses.replace(request, run_dir=unused)
        outcome = start.train(request, write_run_report, on_row=callback, call=start.call_here)
    if outcome.signal:
        signal.raise_signal(outcome.signal)  # The caller's own handler is back in place.
    return Run(outcome.directory.path)


def _unused(path: Path) -> Path:
    """Returns a free path.

    Running a notebook's cell again starts a new run, since the function may have changed under the
    same name.
    """
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not os.path.lexists(p))
