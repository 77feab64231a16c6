"""The paper's table: statistics of human-normalised scores over games."""

from collections.abc import Sequence

import numpy as np

from agent57_acme.environments.games import human_normalised, published_scores
from agent57_acme.report.aggregates import ABOVE_HUMAN, RESAMPLES, aggregate, intervals
from agent57_acme.report.document import MISSING, Table
from agent57_acme.report.notes import PUBLISHED, SOURCE, caveats, marks, span
from agent57_acme.report.scoring import Result, by_group


def aggregate_tables(results: Sequence[Result], rule: str) -> list[Table]:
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
        tables.append(_aggregate_table(covering, sorted(chosen), rule))
    return tables


def _aggregate_table(groups: dict[str, list[Result]], games: list[str], rule: str) -> Table:
    groups = {label: [r for r in own if r.run.game in games] for label, own in groups.items()}
    columns = [
        [np.array([r.normalised for r in own if r.run.game == g and r.evaluation]) for g in games]
        for own in groups.values()
    ]
    counts = [len(seeds) for column in columns for seeds in column]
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
    notes = [rule, "A game's score is the mean over its seeds; the IQM is over all runs."]
    if len(games) < total:
        missing = sorted(set(published_scores()) - set(games))
        listed = ", ".join(games) if len(games) < len(missing) else f"all but {', '.join(missing)}"
        notes.insert(
            0,
            f"Only {len(games)} of the {total} games ({listed}). Every column, the published ones "
            f"too, covers just these, so none can be set beside a {total}-game figure.",
        )
    notes += [_interval_note(counts), SOURCE, *caveats(used)]
    extent = f"all {total}" if len(games) == total else f"{len(games)} of {total}"
    title = f"Human-normalised scores over {extent} games"
    return Table(title, header, rows, notes, range(1, len(header)))


def _statistics(games: list[np.ndarray]) -> dict[str, str]:
    bounds, cells = intervals(games), {}
    for name, value in aggregate(games).items():
        label, decimals = (name, 0) if name == ABOVE_HUMAN else (f"{name} (%)", 2)
        cells[label] = f"{value:.{decimals}f}"
        if bounds:
            cells[label] += " [{:.{n}f}, {:.{n}f}]".format(*bounds[name], n=decimals)
    return cells


def _interval_note(seed_counts: list[int]) -> str:
    if max(seed_counts) == 1:
        return "With one seed per game there are no intervals."
    note = f"Brackets are 95% bootstrap intervals ({RESAMPLES:,} redraws of each game's seeds)."
    if min(seed_counts) == 1:
        note += " A game with one seed adds no spread, so they are too narrow or absent."
    return note
