"""From the returns of one arm to the figures that are reported. Nothing here imports JAX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from agent57_acme.algorithm import arms
from agent57_acme.config import Config
from agent57_acme.environments.atari.games import has_human_score, human_normalised

CONFIDENCE = 0.95


def mean_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [N, ...] -> [...], [...]
    """Returns Student's interval for the mean of the finite values; NaN for a single value."""
    count, mean = np.isfinite(values).sum(0), np.nanmean(values, 0)
    freedom = np.where(count > 1, count - 1, np.nan)
    error = np.sqrt(np.nansum((values - mean) ** 2, 0) / freedom / count)
    half_width = special.stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    return mean - half_width, mean + half_width


def score_arm(batches: Sequence[dict[str, Any]], config: Config) -> dict[str, Any]:
    """Joins the evaluator's rows for one arm."""
    arm, returns = batches[0]["arm"], [value for row in batches for value in row["returns"]]
    mean = float(np.mean(returns))
    interval = list(map(float, mean_interval(np.array(returns)))) if len(returns) > 1 else None
    scores = {
        "arm": arm,
        "beta": float(arms.betas(config.arms)[arm]),
        "gamma": float(arms.gammas(config.arms)[arm]),
        "returns": returns,
        "mean": mean,
        "interval": interval,
        "cut_short": sum(row["cut_short"] for row in batches),
        "info": _join_info(batches),
    }
    if has_human_score(config.env):
        game = config.env.name
        scores["human_normalised"] = human_normalised(game, mean)
        scores["human_normalised_interval"] = interval and [
            human_normalised(game, end) for end in interval
        ]
    return scores


def _join_info(batches: Sequence[dict[str, Any]]) -> dict[str, list[float | None]]:
    """Returns a value for every episode, or None where the environment gave none."""
    names = sorted({name for row in batches for name in row.get("info", {})})
    return {
        name: [
            value
            for row in batches
            for value in row.get("info", {}).get(name, [None] * len(row["returns"]))
        ]
        for name in names
    }
