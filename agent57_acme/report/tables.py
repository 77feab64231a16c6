"""The tables of raw scores, for each environment and each seed, and of settings."""

import math
from collections.abc import Sequence

import numpy as np

from agent57_acme.environments.games import published_scores
from agent57_acme.report.document import MISSING, Table, counted, figure
from agent57_acme.report.grouping import agent_settings, collect, differing
from agent57_acme.report.notes import PUBLISHED, SOURCE, caveats, marks
from agent57_acme.report.scoring import Result, by_group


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
        header += ["Random", "Human", PUBLISHED["agent57"]]
        notes.append(SOURCE)
    title = f"Raw scores on {counted(len(rows), header[0].lower())}"
    return Table(title, header, rows, notes + caveats(results), range(1, len(header)))


def _mean_and_spread(seeds: Sequence[Result]) -> str:
    scores = [result.score for result in seeds if result.evaluation]
    if not scores:
        return MISSING + marks(seeds)
    spread = f" ± {figure(float(np.std(scores, ddof=1)))}" if len(scores) > 1 else ""
    return f"{figure(float(np.mean(scores)))}{spread} ({len(scores)}){marks(seeds)}"
