"""The tables of scores: over games, for each environment and for each seed."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from agent57_acme.config import Config
from agent57_acme.environments.games import human_normalised, published_scores
from agent57_acme.report.aggregates import ABOVE_HUMAN, RESAMPLES, aggregate, intervals
from agent57_acme.report.document import MISSING, Table, counted, figure
from agent57_acme.report.grouping import agent_settings, collect, differing
from agent57_acme.report.scoring import MARKS, Result

_PUBLISHED = {"agent57": "Agent57 (published)", "r2d2_bandit": "R2D2 bandit (published)"}
_SOURCE = (
    "Published scores are from Badia et al. 2020 (arXiv 2003.13350), with that paper's training "
    "budget and scoring rule."
)
_PROTOCOL = (
    *("env.action_repeat", "env.full_action_set", "env.sticky_actions"),
    *("env.max_noops", "env.max_frames", "evaluation.epsilon"),
)


def by_group(results: Iterable[Result]) -> dict[str, list[Result]]:
    return dict(sorted(collect(results, lambda result: result.group).items()))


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
    return [
        _aggregate_table(
            {label: own for label, own in groups.items() if games[label] >= set(chosen)},
            chosen,
            rule,
        )
        for chosen in sorted(map(sorted, filter(None, sets)), key=lambda s: (-len(s), s))
    ]


def environment_tables(results: Sequence[Result], rule: str) -> list[Table]:
    """Returns raw scores: a table of the Atari games, and one of the other environments."""
    kinds = collect(results, lambda result: bool(result.run.game))
    return [_environment_table(kinds[atari], rule) for atari in (True, False) if atari in kinds]


def seed_table(results: Sequence[Result], rule: str) -> Table:
    header = ["Environment", "Group", "Seed", "Scored at step", "Episodes", "Score"]
    header += ["Human-normalised (%)", "Flags"]
    rows = [
        [
            result.environment,
            result.group,
            str(result.run.config.run.seed),
            figure(result.evaluation.get("env_steps", math.nan), 0),
            str(len(result.returns)),
            figure(result.score),
            figure(100 * result.normalised),
            "; ".join(result.flags.values()),
        ]
        for result in results
    ]
    if not any(result.run.game for result in results):
        for row in (header, *rows):
            del row[-2]
    return Table("Score of each seed", header, rows, [rule], range(2, len(header) - 1))


def settings_tables(results: Sequence[Result]) -> list[Table]:
    groups = {label: agent_settings(own[0].run.config) for label, own in by_group(results).items()}
    keys = differing(list(groups.values()))
    rows = [[key, *(own[key] for own in groups.values())] for key in keys]
    return [Table("Settings that differ", ["Setting", *groups], rows)] if rows else []


def _aggregate_table(groups: dict[str, list[Result]], games: list[str], rule: str) -> Table:
    groups = {label: [r for r in own if r.run.game in games] for label, own in groups.items()}
    columns = [
        [np.array([r.normalised for r in own if r.run.game == g and r.evaluation]) for g in games]
        for own in groups.values()
    ]
    counts = [len(seeds) for column in columns for seeds in column]
    seed_cells = [_span([len(seeds) for seeds in column]) for column in columns]
    columns += [
        [np.array([human_normalised(g, getattr(published_scores()[g], agent))]) for g in games]
        for agent in _PUBLISHED
    ]
    cells = [_statistics(column) for column in columns]
    rows = [[name, *(column[name] for column in cells)] for name in cells[0]]
    rows.append(["Seeds per game", *seed_cells, *[MISSING] * len(_PUBLISHED)])
    header = ["Statistic", *(label + _marks(own) for label, own in groups.items())]
    header += _PUBLISHED.values()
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
    notes += [_interval_note(counts), _SOURCE, *_caveats(used)]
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


def _environment_table(results: Sequence[Result], rule: str) -> Table:
    groups, atari = list(by_group(results)), bool(results[0].run.game)
    rows = []
    for environment, own in collect(results, lambda result: result.environment).items():
        seeds = by_group(own)
        rows.append([environment, *(_mean_and_spread(seeds.get(group, [])) for group in groups)])
        if game := own[0].run.game:
            scores = published_scores()[game]
            rows[-1] += map(figure, (scores.random, scores.human, scores.agent57))
    header = ["Game" if atari else "Environment", *groups]
    notes = [rule, "Mean ± standard deviation over seeds, and in parentheses their number."]
    if atari:
        header += ["Random", "Human", _PUBLISHED["agent57"]]
        notes.append(_SOURCE)
    title = f"Raw scores on {counted(len(rows), header[0].lower())}"
    return Table(title, header, rows, notes + _caveats(results), range(1, len(header)))


def _mean_and_spread(seeds: Sequence[Result]) -> str:
    scores = [result.score for result in seeds if result.evaluation]
    if not scores:
        return MISSING + _marks(seeds)
    spread = f" ± {figure(float(np.std(scores, ddof=1)))}" if len(scores) > 1 else ""
    return f"{figure(float(np.mean(scores)))}{spread} ({len(scores)}){_marks(seeds)}"


def _caveats(results: Sequence[Result]) -> list[str]:
    """Returns what the marks mean, and how the scores fall short of being comparable."""
    notes = [f"[{mark}]: {MARKS[mark]}." for mark in _marks_of(results)]
    steps = [round(result.evaluation["env_steps"]) for result in results if result.evaluation]
    if steps and max(steps) > 1.1 * min(steps):
        notes.append(
            f"The scores were taken after different amounts of training: {_span(steps)} steps."
        )
    paper = Config().flat()
    for label, own in by_group(result for result in results if result.run.game).items():
        settings = own[0].run.config.flat()
        if changes := [f"{k}={settings[k]}" for k in _PROTOCOL if settings[k] != paper[k]]:
            notes.append(f"{label} departs from the paper's protocol: {', '.join(changes)}.")
    return notes


def _marks_of(results: Sequence[Result]) -> list[str]:
    return [mark for mark in MARKS if any(mark in result.flags for result in results)]


def _marks(results: Sequence[Result]) -> str:
    marks = _marks_of(results)
    return f" [{','.join(marks)}]" if marks else ""


def _span(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
