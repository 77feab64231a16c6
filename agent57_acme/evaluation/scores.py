"""From the returns of one arm to the figures that are reported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from agent57_acme.agent.evaluator import Evaluation
from agent57_acme.algorithm import arms
from agent57_acme.config import Config
from agent57_acme.environments.atari.games import has_human_score, human_normalised

CONFIDENCE = 0.95


def mean_interval(values: Sequence[float]) -> list[float] | None:
    """Returns Student's t interval for the mean, which one value alone does not give."""
    if len(values) < 2:
        return None
    quantile = special.stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    half_width = quantile * np.std(values, ddof=1) / np.sqrt(len(values))
    return [float(np.mean(values) + sign * half_width) for sign in (-1, 1)]


def score_arm(batches: Sequence[Evaluation], config: Config) -> dict[str, Any]:
    """Joins the evaluator's rows for one arm."""
    arm, returns = batches[0]["arm"], [value for row in batches for value in row["returns"]]
    mean, interval = float(np.mean(returns)), mean_interval(returns)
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


def _join_info(batches: Sequence[Evaluation]) -> dict[str, list[float | None]]:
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
