"""The paper's statistics over games, with the IQM and stratified bootstrap intervals.

Each takes, for every game, the human-normalised scores of its seeds; 1 is human.
"""

from collections.abc import Sequence

import numpy as np

ABOVE_HUMAN = "Games above human"
RESAMPLES = 2000
_PERCENTILES = {"Median": 50} | {f"{q}th percentile": q for q in (40, 30, 20, 10, 5)}


def aggregate(games: Sequence[np.ndarray]) -> dict[str, np.ndarray]:  # [..., seeds] -> [...]
    """Returns a count of games and the rest in percent. Every game has the same weight."""
    means = np.stack([seeds.mean(-1) for seeds in games], -1)
    weights = np.concatenate([np.full(seeds.shape[-1], 1 / seeds.shape[-1]) for seeds in games])
    return {
        "Capped mean": 100 * means.clip(0, 1).mean(-1),
        "Mean": 100 * means.mean(-1),
        **{name: 100 * np.percentile(means, q, axis=-1) for name, q in _PERCENTILES.items()},
        "IQM": 100 * interquartile_mean(np.concatenate(games, -1), weights),
        ABOVE_HUMAN: (means > 1).sum(-1),
    }


def intervals(games: Sequence[np.ndarray]) -> dict[str, np.ndarray]:  # [seeds] -> [2]
    """Returns 95% percentile intervals from redrawing each game's seeds; none with lone seeds."""
    if all(len(seeds) == 1 for seeds in games):
        return {}
    rng = np.random.default_rng(0)  # The same runs give the same table.
    redrawn = aggregate([rng.choice(seeds, (RESAMPLES, len(seeds))) for seeds in games])
    return {
        name: np.percentile(values, [2.5, 97.5], method="nearest")
        for name, values in redrawn.items()
    }


def interquartile_mean(
    values: np.ndarray,  # [..., N]
    weights: np.ndarray,  # [N]
) -> np.ndarray:  # [...]
    """Returns the mean of the middle half by weight. A value astride a quartile counts in part."""
    order = np.argsort(values, axis=-1)
    quantiles = np.cumsum(weights[order], axis=-1) / weights.sum()
    shares = 2 * np.diff(quantiles.clip(0.25, 0.75), prepend=0.25, axis=-1)
    return (shares * np.take_along_axis(values, order, -1)).sum(-1)
