"""Which arms a run's bandits chose, and what each scored."""

import numpy as np

from agent57_acme.algorithm.arms import betas, gammas
from agent57_acme.report.curves import Curve, binned, column, curve, experience_axis
from agent57_acme.report.document import Chart, Section, Series, Table, format_number
from agent57_acme.report.drawing import colour_scale, distinct_colours
from agent57_acme.report.loading import RunLog
from agent57_acme.report.rows import Row, number

_MOST_BINS, _EPISODES_PER_ARM_AND_BIN, _MOST_IN_KEY = 50, 3, 8
_RECENT = 0.9  # The last tenth of a run begins here.


def arms_section(run: RunLog) -> Section:
    count, axis = run.config.arms.count, experience_axis(run)
    rows = [row for row in run.training if _has_episodes(row, count)]
    if count == 1 or not rows:
        return Section("Arms")
    x = axis.of(rows)
    episodes = _by_arm(rows, "arm_episodes")
    totals = episodes * _by_arm(rows, "arm_returns")
    bins = int(np.clip(episodes.sum() / count / _EPISODES_PER_ARM_AND_BIN, 2, _MOST_BINS))
    places, played, scored = (binned(x, part, bins) for part in (x[:, None], episodes, totals))
    shares = 100 * played / played.sum(1, keepdims=True)
    chosen = _series([Curve(places[:, 0], share) for share in shares.T])
    returns = _series([curve(places[:, 0], mean) for mean in _ratio(scored, played).T])
    best = Curve(axis.of(run.evaluations), column(run.evaluations, "arm"))
    evaluated = [Series("", distinct_colours(1)[0], best)]
    ends = [("first", 0), ("last", count - 1)]
    charts = [
        Chart("Arms chosen", axis.label, "Share of training episodes (%)", chosen, style="shares"),
        Chart("Return of each arm", axis.label, "Mean training return", returns),
        Chart("Arm evaluated", axis.label, "Arm", evaluated, ends, "points"),
    ]
    chooser = "the bandit" if run.config.bandit.enabled else "a uniform draw"
    note = f"Each training episode's arm is chosen by {chooser}. Arm 0 exploits; the last explores."
    return Section("Arms", note, charts, [_table(run, episodes, totals, x >= _RECENT * x[-1])])


def _table(run: RunLog, episodes: np.ndarray, totals: np.ndarray, recent: np.ndarray) -> Table:
    columns = [[f"{beta:.4g}" for beta in betas(run.config.arms)]]
    columns.append([f"{gamma:.5f}" for gamma in gammas(run.config.arms)])
    for part in (slice(None), recent):
        played = episodes[part].sum(0)
        columns.append([format_number(share, 1) for share in 100 * played / played.sum()])
        columns.append([format_number(mean) for mean in _ratio(totals[part].sum(0), played)])
    header = ["Arm", "β", "γ", "Episodes (%)", "Mean return"]
    header += ["Episodes, last tenth (%)", "Mean return, last tenth"]
    rows = [[str(arm), *cells] for arm, cells in enumerate(zip(*columns, strict=True))]
    return Table("Training episodes by arm", header, rows, numeric=range(len(header)))


def _series(curves: list[Curve]) -> list[Series]:
    """With many arms, the key names only some, evenly spaced."""
    named = np.linspace(0, len(curves) - 1, _MOST_IN_KEY).round()
    return [
        Series(f"arm {arm}" if arm in named else "", colour, curves[arm])
        for arm, colour in enumerate(colour_scale(len(curves)))
    ]


def _has_episodes(row: Row, arms: int) -> bool:
    parts = row.get("arm_episodes"), row.get("arm_returns")
    whole = all(isinstance(part, list) and len(part) == arms for part in parts)
    return whole and any(number(count) > 0 for count in row["arm_episodes"])


def _by_arm(rows: list[Row], key: str) -> np.ndarray:  # [rows, arms]
    return np.nan_to_num([list(map(number, row[key])) for row in rows])


def _ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return totals / np.where(counts > 0, counts, np.nan)
