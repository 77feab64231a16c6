"""Turns a run's metrics into curves, and says which metrics are drawn under which names.

A metric is named by its key in the training rows, or by `evaluation/` and its key in the others.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from agent57_acme.report.loading import RunLog
from agent57_acme.report.rows import Row, number

POINTS = 200
SCORE = "evaluation/mean"
_NETWORKS = ("extrinsic", "intrinsic", "mixed", "joint")
_REACH = 0.01  # Seeds end a few steps apart, so each curve is extended by this share of the axis.


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None


class Axis(NamedTuple):
    label: str
    key: str = "env_steps"
    scale: float = 1

    def of(self, rows: Sequence[Row]) -> np.ndarray:
        return self.scale * column(rows, self.key)


class Metric(NamedTuple):
    title: str
    unit: str
    pattern: str  # A name, or `*_ending` for a metric that each network has.
    style: Literal["lines", "logarithmic"] = "lines"

    def names_in(self, names: Iterable[str]) -> dict[str, str]:
        """Returns the names that match, each with the network that it belongs to, if any."""
        if not self.pattern.startswith("*_"):
            return {name: "" for name in names if name == self.pattern}
        networks = {network + self.pattern[1:]: network for network in _NETWORKS}
        return {name: networks[name] for name in names if name in networks}


EPISODE_LENGTH = Metric("Training episode length", "Steps", "episode_length")
NOVELTY = (
    Metric("Episodic novelty", "Mean reward per step, unscaled", "episodic_novelty"),
    Metric("New places", "Share of steps", "new_share"),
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


def experience_axis(run: RunLog) -> Axis:
    frames = Axis("Frames", scale=run.config.env.action_repeat)
    return frames if run.rom else Axis("Environment steps")


def metric_names(runs: Sequence[RunLog]) -> list[str]:
    """Returns the metrics that hold a number in some row."""
    streams = [("", run.training) for run in runs] + [("evaluation/", r.evaluations) for r in runs]
    names = {
        prefix + key
        for prefix, rows in streams
        for row in rows
        for key, value in row.items()
        if isinstance(value, int | float) and (value or key != "info/score_wraps")
    }
    return sorted(names)


def info_names(names: Iterable[str]) -> list[str]:
    """Returns what the environment reports about its episodes, such as `rooms`."""
    keys = {name.removeprefix("evaluation/") for name in names}
    return sorted(key.removeprefix("info/") for key in keys if key.startswith("info/"))


def metric_curve(run: RunLog, name: str, axis: Axis, held_until: float = 0) -> Curve:
    """If the metric ends before `held_until`, it keeps its last value until there."""
    rows = run.evaluations if name.startswith("evaluation/") else run.training
    x, y = axis.of(rows), column(rows, name.removeprefix("evaluation/"))
    drawn, last = curve(x, y), np.flatnonzero(np.isfinite(y))[-1:]
    if not len(last) or held_until <= x[last]:
        return drawn
    held = np.setdiff1d([*x[last], held_until], drawn.x)
    return Curve(np.append(drawn.x, held), np.append(drawn.y, np.repeat(y[last], len(held))))


def column(rows: Sequence[Row], key: str) -> np.ndarray:
    return np.array([number(row.get(key)) for row in rows])


def curve(x: np.ndarray, y: np.ndarray, band: tuple[Any, Any] | None = None) -> Curve:
    """Leaves out what is missing, and averages neighbours down to `POINTS` points."""
    columns = np.array([x, y, *(band or ())], float)
    columns = columns[:, np.isfinite(columns[:2]).all(0)]
    if columns.shape[1] > POINTS:
        columns = binned(columns[0], columns.T, POINTS).T
    return Curve(columns[0], columns[1], (columns[2], columns[3]) if band else None)


def binned(x: np.ndarray, values: np.ndarray, bins: int) -> np.ndarray:  # [N], [N, K] -> [B, K]
    """Returns the mean of `values` in each of `bins` equal spans of `x` that holds any."""
    spans = np.digitize(x, np.linspace(x.min(), x.max(), bins + 1)[1:-1])
    totals, counts = np.zeros((bins, values.shape[1])), np.bincount(spans, minlength=bins)
    np.add.at(totals, spans, values)
    return totals[counts > 0] / counts[counts > 0, None]


def align_seeds(seeds: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:  # [N], [seeds, N]
    """Interpolates the seeds at shared places. A seed is NaN where it has no data."""
    x = np.unique(np.concatenate([seed.x for seed in seeds]))
    x = x[np.linspace(0, len(x) - 1, min(len(x), POINTS)).round().astype(int)]
    reach = _REACH * x[-1]
    y = np.array([np.interp(x, seed.x, seed.y) for seed in seeds])
    y[np.array([(x < s.x[0] - reach) | (x > s.x[-1] + reach) for s in seeds])] = np.nan
    return x, y


def across_seeds(seeds: Sequence[Curve]) -> Curve:
    """Returns the mean and the range of the seeds that have reached each place."""
    x, y = align_seeds(seeds)
    band = np.nanmin(y, 0), np.nanmax(y, 0)
    return Curve(x, np.nanmean(y, 0), band if len(seeds) > 1 else None)
