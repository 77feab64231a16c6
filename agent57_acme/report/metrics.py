"""Which metrics are drawn, against what, and under which names."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from agent57_acme.environments.games import published_scores
from agent57_acme.report.curves import Curve, column, curve
from agent57_acme.report.loading import Run
from agent57_acme.report.rows import Row, number
from agent57_acme.report.scoring import episode_info, episode_values


class Metric(NamedTuple):
    title: str
    unit: str
    pattern: str  # A key, or `*_ending` for one key of each network.
    style: Literal["lines", "logarithmic"] = "lines"

    def keys_in(self, keys: Iterable[str]) -> list[str]:
        if not self.pattern.startswith("*_"):
            return [key for key in keys if key == self.pattern]
        found = [key for key in keys if key.endswith(self.pattern[1:]) and "/" not in key]
        return [key for key in found if key not in _NAMED]


EPISODE_LENGTH = Metric("Training episode length", "Steps", "episode_length")
NOVELTY = (
    Metric("Episodic novelty", "Mean reward per step, unscaled", "episodic_novelty"),
    Metric("Lifelong novelty", "Multiplier α, clipped", "lifelong_novelty"),
    Metric("Intrinsic reward", "Mean reward per step", "intrinsic_reward"),
    Metric("Action prediction accuracy", "Share of actions predicted", "action_accuracy"),
    Metric("Action prediction loss", "Cross-entropy (nats)", "action_loss"),
    Metric("RND error", "Mean squared distance", "rnd_error", "logarithmic"),
)
LEARNING = (
    Metric("Q loss", "Loss", "loss"),
    Metric("TD error", "Root mean square (rescaled)", "*_error"),
    Metric("Value", "Mean largest Q (rescaled)", "*_value"),
    Metric("Gradient", "Norm before clipping", "*_gradient", "logarithmic"),
)
THROUGHPUT = (
    Metric("Acting", "Environment steps per second", "steps_per_second"),
    Metric("Learning", "Updates per second", "updates_per_second"),
)
KNOWN = (EPISODE_LENGTH, *NOVELTY, *LEARNING, *THROUGHPUT)
_NAMED = {metric.pattern for metric in KNOWN}


class Axis(NamedTuple):
    label: str
    key: str
    scale: float

    def of(self, rows: Sequence[Row]) -> np.ndarray:
        return self.scale * column(rows, self.key)


def experience_axis(run: Run) -> Axis:
    if run.game:
        return Axis("Frames", "env_steps", run.config.env.action_repeat)
    return Axis("Environment steps", "env_steps", 1)


def time_axis(seconds: float) -> Axis:
    unit, size = time_unit(seconds)
    return Axis(f"Training time ({unit})", "seconds", 1 / size)


def time_unit(seconds: float) -> tuple[str, int]:
    units = [("days", 86_400), ("hours", 3600), ("minutes", 60)]
    return next(((unit, size) for unit, size in units if seconds >= 3 * size), ("seconds", 1))


def score_levels(run: Run) -> list[tuple[str, float]]:
    if not run.game:
        return []
    scores = published_scores()[run.game]
    return [("human", scores.human), ("random", scores.random)]


def training_keys(runs: Iterable[Run]) -> list[str]:
    """Returns the keys that hold a number in some row."""
    values = {k: v for run in runs for row in run.training for k, v in row.items() if v is not None}
    return sorted(key for key, value in values.items() if isinstance(value, int | float))


def info_names(runs: Sequence[Run]) -> list[str]:
    """Returns what the environments told of their episodes, but for wraps that never came."""
    names = {key.removeprefix("info/") for key in training_keys(runs) if key.startswith("info/")}
    names |= {name for run in runs for row in run.evaluations for name in episode_info(row)}
    wraps = (
        found.y.any()
        for run in runs
        for found in (
            training_curve(run, "info/score_wraps"),
            evaluation_info_curve(run, "score_wraps"),
        )
    )
    return sorted(names if "score_wraps" in names and any(wraps) else names - {"score_wraps"})


def training_curve(run: Run, key: str, axis: Axis | None = None) -> Curve:
    return curve((axis or experience_axis(run)).of(run.training), column(run.training, key))


def evaluation_curve(run: Run, axis: Axis | None = None) -> Curve:
    """Returns the mean return, in a band from the worst episode to the best."""
    rows = run.evaluations
    returns = [episode_values(row.get("returns")) or [number(row["mean"])] for row in rows]
    band = list(map(min, returns)), list(map(max, returns))
    return curve((axis or experience_axis(run)).of(rows), column(rows, "mean"), band)


def evaluation_info_curve(run: Run, name: str) -> Curve:
    episodes = [episode_info(row).get(name) or [math.nan] for row in run.evaluations]
    means = np.array([sum(values) / len(values) for values in episodes])
    return curve(experience_axis(run).of(run.evaluations), means)
