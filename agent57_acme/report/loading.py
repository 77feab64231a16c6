"""Finds run directories, reads them and notes what is damaged. No code that a run names is run."""

import dataclasses
import math
import os
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.environments.atari.games import find_game, is_variation, published_scores
from agent57_acme.errors import InputError
from agent57_acme.report import rows
from agent57_acme.report.rows import MetricsFile, Row, number
from agent57_acme.runs import record
from agent57_acme.runs.files import read_object

TRAINING, EVALUATIONS = "metrics/training.jsonl", "metrics/evaluation.jsonl"
_NAMES = "variant.json"
_OVERSHOOT = 1.1  # A run ends a little past its budget, and its final evaluation is dated there.


@dataclasses.dataclass(frozen=True, eq=False)
class RunLog:
    """What a report has read from a run directory."""

    path: Path
    config: Config
    summary: dict[str, Any]
    names: dict[str, str]  # A sweep's `variant` and `environment`.
    rom: str | None  # The Atari game, if it is one.
    game: str | None  # The Atari game, if the published scores apply to the way that it was played.
    env_steps: int  # How far it has come, whatever the report's limit.
    training: list[Row]
    evaluations: list[Row]  # With the mean of each number in `info`, as `info/NAME`.
    damage: dict[str, str]  # What is wrong, by file.

    @property
    def status(self) -> str:
        return str(self.summary.get("status", "unknown"))

    @property
    def score_levels(self) -> list[tuple[str, float]]:
        scores = published_scores().get(self.game or "")
        return [("human", scores.human), ("random", scores.random)] if scores else []


def find_runs(folders: Iterable[Path]) -> list[Path]:
    """Returns every run at or below the folders, once each."""
    runs: dict[Path, Path] = {}
    for folder in folders:
        if not os.path.isdir(folder):
            problem = "is not a directory" if os.path.exists(folder) else "does not exist"
            raise InputError(f"{folder} {problem}. Give a run directory, or a folder of them.")
        found, visited = [], set()
        for place, children, _ in os.walk(folder, followlinks=True):
            path = Path(place)
            children.sort()
            if path.resolve() in visited:  # Links may form a loop.
                children.clear()
            elif record.is_run(path):
                children.clear()
                found.append(runs.setdefault(path.resolve(), path))
            visited.add(path.resolve())
        if not found:
            raise InputError(
                f"{folder} holds no agent57 run. A run directory has the config.toml and "
                "summary.json that `agent57 train` writes."
            )
    return list(runs.values())


def load_run(path: Path, count: int, at_steps: int | None = None) -> RunLog:
    """Reads about `count` rows of each kind, up to `at_steps`."""
    damage: dict[str, str] = {}
    config = record.load_settings(
        path.absolute(), lambda _: damage.update({record.SETTINGS: "its copy in run.json is used"})
    )
    # Read it before the metrics, so that a live run's metrics are never the older.
    summary = read_object(path / record.SUMMARY)
    reached = max(0, number(summary.get("env_steps")))  # 0 in place of NaN.
    limit = at_steps or math.inf
    if 0 < config.run.steps <= limit and reached <= _OVERSHOOT * limit:
        limit *= _OVERSHOOT
    training = rows.read_training(path / TRAINING, count, limit)
    repeated = training.repeated if config.evaluation.evaluators > 1 else None
    evaluations = rows.read_evaluations(path / EVALUATIONS, count, limit, repeated)
    names = {k: v for k, v in read_object(path / _NAMES).items() if isinstance(v, str)}

    if not names and os.path.lexists(path / _NAMES):
        damage[_NAMES] = "the run's place in its sweep is unknown"
    damage |= _damaged_logs(summary, training, evaluations)
    if (final := _lost_final_evaluation(summary, evaluations)) and reached <= limit:
        evaluations.rows.append(final)

    for row in evaluations.rows:
        row["returns"] = rows.episode_values(row.get("returns"))
        row |= {f"info/{k}": statistics.fmean(v) for k, v in rows.episode_info(row).items() if v}
    steps = int(max([reached, *(row["env_steps"] for row in training.rows[-1:])]))
    rom = None if ":" in config.env.name else find_game(config.env.name)
    game = rom if rom in published_scores() and not is_variation(config.env) else None
    logs = training.rows, evaluations.rows
    return RunLog(path, config, summary, names, rom, game, steps, *logs, damage)


def _damaged_logs(summary: Row, training: MetricsFile, evaluations: MetricsFile) -> dict[str, str]:
    """Checks the summary and the metrics against each other. Returns what is wrong, by file."""
    damage, status, steps = {}, summary.get("status"), number(summary.get("env_steps"))
    if not status:
        damage[record.SUMMARY] = "the run's status and totals are unknown"
    for name, file in {TRAINING: training, EVALUATIONS: evaluations}.items():
        # Only the last line can lack its line break, and a live run may still be writing that.
        if any(line.endswith(b"\n") or status != "running" for line in file.torn):
            damage[name] = "lines that cannot be read are skipped"
    # A run logs a last row as it stops. Without it, a file cut at a line's end would look whole.
    if training.end < 0.99 * steps and (status in ("finished", "interrupted") or not training.end):
        damage[TRAINING] = f"it covers only {training.end:,.0f} of the run's {steps:,.0f} steps"
    if _lost_final_evaluation(summary, evaluations):
        damage[EVALUATIONS] = "its end is missing, so the final evaluation comes from summary.json"
    return damage


def _lost_final_evaluation(summary: Row, evaluations: MetricsFile) -> Row | None:
    """Returns the summary's final evaluation, if the file of evaluations ends before it."""
    final, steps = summary.get("evaluation"), number(summary.get("env_steps"))
    if not isinstance(final, dict) or math.isnan(number(final.get("mean"))):
        return None
    last = evaluations.rows[-1] if evaluations.rows else {}
    replaced = last.get("env_steps") == steps and last["mean"] != final["mean"]
    lost = evaluations.end < steps or replaced
    return final | {"env_steps": steps, "seconds": summary.get("seconds")} if lost else None
