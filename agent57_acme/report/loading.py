"""Finds run directories and reads them.

`RunDirectory` would bring JAX with it, so this reads the files of docs/run-directory.md itself.
"""

import dataclasses
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from agent57_acme.config import Config, load_config
from agent57_acme.environments.games import find_game
from agent57_acme.errors import InputError
from agent57_acme.report.rows import Row, number, read_evaluations, read_training
from agent57_acme.runs.files import read_object

_OVERSHOOT = 1.1  # A run ends a little past its budget, and its final evaluation is dated there.


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    path: Path
    config: Config
    summary: dict[str, Any]
    names: dict[str, str]  # A sweep's `variant` and `environment`.
    game: str | None  # None outside Atari.
    env_steps: int  # How far it has come, whatever the report's limit.
    training: list[Row]
    evaluations: list[Row]

    @property
    def status(self) -> str:
        return str(self.summary.get("status", "unknown"))


def find_runs(folders: Iterable[Path]) -> list[Path]:
    """Returns every run at or below the folders, once each."""
    runs: dict[Path, Path] = {}
    for folder in folders:
        if not os.path.isdir(folder):
            problem = "is not a directory" if os.path.exists(folder) else "does not exist"
            raise InputError(f"{folder} {problem}. Give a run directory, or a folder of them.")
        found = list(_runs_below(folder))
        if not found:
            raise InputError(
                f"{folder} holds no agent57 run. A run directory has the config.toml and "
                "summary.json that `agent57 train` writes."
            )
        for path in found:
            runs.setdefault(path.resolve(), path)
    return list(runs.values())


def load_run(path: Path, rows: int, at_steps: int | None = None) -> Run:
    """Reads about `rows` rows of each kind, up to `at_steps`."""
    try:
        config = load_config(path.absolute() / "config.toml")
        summary = read_object(path / "summary.json")
        reached = max(0, number(summary.get("env_steps")))  # 0 in place of NaN.
        limit = at_steps or math.inf
        if 0 < config.run.steps <= limit and reached <= _OVERSHOOT * limit:
            limit *= _OVERSHOOT
        training, repeated = read_training(path / "metrics/training.jsonl", rows, limit)
        several = config.evaluation.evaluators > 1
        evaluations = read_evaluations(
            path / "metrics/evaluation.jsonl", rows, limit, repeated if several else None
        )
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read the run in {path}: {error}") from error
    names = {k: v for k, v in read_object(path / "variant.json").items() if isinstance(v, str)}
    game = None if ":" in config.env.name else find_game(config.env.name)
    reached = max([reached, *(row["env_steps"] for row in training[-1:])])
    return Run(path, config, summary, names, game, int(reached), training, evaluations)


def _runs_below(folder: Path) -> Iterator[Path]:
    visited = set()
    for place, children, files in os.walk(folder, followlinks=True):
        path = Path(place)
        children.sort()
        if path.resolve() in visited:
            children.clear()
        elif "config.toml" in files and "agent57_acme_format" in read_object(path / "summary.json"):
            children.clear()
            yield path
        visited.add(path.resolve())
