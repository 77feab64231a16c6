"""From rows to curves of a size that can be drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agent57_acme.report.rows import Row, number

POINTS = 200
_REACH = 0.01  # Seeds end a few steps apart; each holds its ends for this share of the axis.


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None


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


def across_seeds(seeds: Sequence[Curve]) -> Curve:
    """Returns the mean and the range of the seeds that have reached each place."""
    seeds = [seed for seed in seeds if len(seed.x)]
    if len(seeds) < 2:
        return Curve(*seeds[0][:2]) if seeds else Curve(np.zeros(0), np.zeros(0))
    x = np.unique(np.concatenate([seed.x for seed in seeds]))
    x = x[np.linspace(0, len(x) - 1, min(len(x), POINTS)).round().astype(int)]
    reach = _REACH * x[-1]
    y = np.array([np.interp(x, seed.x, seed.y) for seed in seeds])
    y[np.array([(x < s.x[0] - reach) | (x > s.x[-1] + reach) for s in seeds])] = np.nan
    return Curve(x, np.nanmean(y, 0), (np.nanmin(y, 0), np.nanmax(y, 0)))
