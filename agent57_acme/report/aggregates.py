"""The paper's table: statistics over games, with the IQM and stratified bootstrap intervals.

The statistics take, for every game, the human-normalised scores of its seeds; 1 is human.
"""

from collections.abc import Sequence

import numpy as np

from agent57_acme.environments.atari.games import human_normalised, published_scores
from agent57_acme.report.document import MISSING, Table
from agent57_acme.report.scoring import Result, by_group
from agent57_acme.report.tables import PUBLISHED, SOURCE, caveats, marks, span

_ABOVE_HUMAN = "Games above human"
_RESAMPLES = 2000
_BRACKETS = (
    f"Brackets are 95% bootstrap intervals ({_RESAMPLES:,} redraws of each game's seeds). A game "
    "with one seed adds no spread, so they are then too narrow or absent."
)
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
        _ABOVE_HUMAN: (means > 1).sum(-1),
    }


def intervals(games: Sequence[np.ndarray]) -> dict[str, np.ndarray]:  # [seeds] -> [2]
    """Returns 95% percentile intervals from redrawing each game's seeds, if any has several."""
    if all(len(seeds) == 1 for seeds in games):
        return {}
    rng = np.random.default_rng(0)  # The same runs give the same table.
    redrawn = aggregate([rng.choice(seeds, (_RESAMPLES, len(seeds))) for seeds in games])
    return {
        name: np.percentile(values, [2.5, 97.5], method="nearest")
        for name, values in redrawn.items()
    }


def interquartile_mean(
    values: np.ndarray,  # [..., N]
    weights: np.ndarray,  # [N]
) -> np.ndarray:  # [...]
    """Returns the mean of the middle half by weight. A value on a quartile counts in part."""
    order = np.argsort(values, axis=-1)
    quantiles = np.cumsum(weights[order], axis=-1) / weights.sum()
    shares = 2 * np.diff(quantiles.clip(0.25, 0.75), prepend=0.25, axis=-1)
    return (shares * np.take_along_axis(values, order, -1)).sum(-1)


def aggregate_tables(results: Sequence[Result]) -> list[Table]:
    """Returns a table for each set of games that a group has, and one for those that all have.

    Every column of a table covers exactly the table's games.
    """
    groups = by_group(result for result in results if result.run.game)
    games = {
        label: frozenset(r.run.game for r in own if r.run.game and r.evaluation)
        for label, own in groups.items()
    }
    sets = set(filter(None, games.values()))
    if sets:
        sets.add(frozenset.intersection(*sets))
    tables = []
    for chosen in sorted(filter(None, sets), key=lambda own: (-len(own), sorted(own))):
        covering = {label: own for label, own in groups.items() if games[label] >= chosen}
        tables.append(_aggregate_table(covering, sorted(chosen)))
    return tables


def _aggregate_table(groups: dict[str, list[Result]], games: list[str]) -> Table:
    groups = {label: [r for r in own if r.run.game in games] for label, own in groups.items()}
    columns = [
        [np.array([r.normalised for r in own if r.run.game == g and r.evaluation]) for g in games]
        for own in groups.values()
    ]
    seed_cells = [span([len(seeds) for seeds in column]) for column in columns]
    columns += [
        [np.array([human_normalised(g, getattr(published_scores()[g], agent))]) for g in games]
        for agent in PUBLISHED
    ]
    cells = [_statistics(column) for column in columns]
    rows = [[name, *(column[name] for column in cells)] for name in cells[0]]
    rows.append(["Seeds per game", *seed_cells, *[MISSING] * len(PUBLISHED)])
    header = ["Statistic", *(label + marks(own) for label, own in groups.items())]
    header += PUBLISHED.values()
    total, used = len(published_scores()), [r for own in groups.values() for r in own]
    notes = [used[0].rule, "A game's score is the mean over its seeds; the IQM is over all runs."]
    if len(games) < total:
        missing = sorted(set(published_scores()) - set(games))
        listed = ", ".join(games) if len(games) < len(missing) else f"all but {', '.join(missing)}"
        notes.insert(
            0,
            f"Only {len(games)} of the {total} games ({listed}). Every column, the published ones "
            f"too, covers just these, so none can be set beside a {total}-game figure.",
        )
    notes += [_BRACKETS, SOURCE, *caveats(used)]
    extent = f"all {total}" if len(games) == total else f"{len(games)} of {total}"
    title = f"Human-normalised scores over {extent} games"
    return Table(title, header, rows, notes, range(1, len(header)))


def _statistics(games: list[np.ndarray]) -> dict[str, str]:
    bounds, cells = intervals(games), {}
    for name, value in aggregate(games).items():
        label, decimals = (name, 0) if name == _ABOVE_HUMAN else (f"{name} (%)", 2)
        cells[label] = f"{value:.{decimals}f}"
        if bounds:
            cells[label] += " [{:.{n}f}, {:.{n}f}]".format(*bounds[name], n=decimals)
    return cells
