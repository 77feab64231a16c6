"""From a sweep file to its runs, each with its settings and its place."""

import contextlib
import dataclasses
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import replace
from agent57_acme.environments.atari.games import find_game, published_scores
from agent57_acme.environments.registry import for_new_run
from agent57_acme.errors import InputError
from agent57_acme.sweep.file import Environment, Sweep, Variant
from agent57_acme.training.defaults import pick_launch
from agent57_acme.training.request import Request

MAX_RUNS = 20_000
_ALL_GAMES = "atari57"
_FOLDER_LENGTH = 64


@dataclasses.dataclass(frozen=True)
class SweepRun:
    variant: str
    environment: str
    config: Config
    path: Path
    presets: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()  # The settings that the sweep gives itself, or in files.

    @property
    def name(self) -> str:
        return f"{self.variant} / {self.environment} / seed {self.config.run.seed}"

    @property
    def label(self) -> dict[str, str]:
        """What variant.json holds."""
        return {"variant": self.variant, "environment": self.environment}

    # These lie beside the run directory, which must be empty when train first sees it.
    @property
    def settings_file(self) -> Path:
        return self.path.with_suffix(".toml")

    @property
    def request_file(self) -> Path:
        """Holds `presets` and `named` as they were when the run was last started."""
        return self.path.with_suffix(".json")

    @property
    def log_file(self) -> Path:
        return self.path.with_suffix(".log")

    @property
    def job_file(self) -> Path:
        """Holds the id of the SLURM task that was last given this run."""
        return self.path.with_suffix(".job")


def expand(sweep: Sweep) -> list[SweepRun]:
    """Returns the runs seed by seed, so that a sweep stopped early still covers every case."""
    environments = [each for entry in sweep.environments for each in _labelled(entry)]
    count = len(environments) * len(sweep.variants) * len(sweep.seeds)
    if count > MAX_RUNS:
        raise InputError(f"This sweep has {count:,} runs, and the limit is {MAX_RUNS:,}. Split it.")
    _refuse_repeats("seed", map(str, sweep.seeds), "List it once.")
    _refuse_repeats("variant", sweep.variants, "Names must differ in more than case.")
    _refuse_repeats("environment", (label for label, _ in environments), "Give each its own label.")

    cases = []
    for (label, environment), name in itertools.product(environments, sweep.variants):
        with blaming(name, label):
            request = _request(sweep, sweep.variants[name], environment)
            named = frozenset(".".join(key.split(".")[:2]) for key in [*request.named, "run.seed"])
            cases.append((name, label, _configure(sweep, request), tuple(request.presets), named))
    return [
        SweepRun(
            name,
            label,
            replace(config, {"run.seed": seed}),
            root(sweep) / folder_name(name) / folder_name(label) / f"seed{seed}",
            presets,
            named,
        )
        for seed in sweep.seeds
        for name, label, config, presets, named in cases
    ]


def root(sweep: Sweep) -> Path:
    return Path(os.path.expanduser(sweep.directory)).absolute()


def folder_name(name: str) -> str:
    """Keeps a plain name. Any other is made plain, and gains a hash that keeps it distinct."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.-")[:_FOLDER_LENGTH]
    if plain == name:
        return name
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".removeprefix("-")


@contextlib.contextmanager
def blaming(variant: str, environment: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Variant '{variant}' on '{environment}': {error}") from error


def _labelled(entry: Environment) -> list[tuple[str, Environment]]:
    if entry.name != _ALL_GAMES:
        return [(entry.label or find_game(entry.name) or entry.name, entry)]
    suffix = f"-{entry.label}" if entry.label else ""
    return [(game + suffix, entry.model_copy(update={"name": game})) for game in published_scores()]


def _refuse_repeats(kind: str, names: Iterable[str], remedy: str) -> None:
    folders = set()
    for name in names:
        folder = folder_name(name).lower()  # Some file systems ignore case.
        if folder in folders:
            raise InputError(f"The {kind} '{name}' appears twice. {remedy}")
        folders.add(folder)


def _request(sweep: Sweep, variant: Variant, environment: Environment) -> Request:
    settings = sweep.settings | environment.settings | variant.settings
    sources = ",".join(variant.presets + sweep.presets)
    return Request(sources, settings | {"env.name": environment.name})


def _configure(sweep: Sweep, request: Request) -> Config:
    config = for_new_run(load_config(request.sources, request.overrides), request.chosen)
    if "run.launch" not in request.named and not sweep.slurm:
        config = replace(config, {"run.launch": pick_launch(None, {}, on_cluster=False)[0]})
    if not config.run.steps and not config.run.minutes:
        raise InputError("It has no budget, so it might never end. Set run.steps or run.minutes.")
    if sweep.slurm and not config.run.steps:
        raise InputError("On SLURM it needs run.steps, as run.minutes restarts at each requeue.")
    return config
