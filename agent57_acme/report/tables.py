"""The tables of raw scores and of settings, and the notes that go with any table of scores."""

from collections.abc import Sequence

import numpy as np

from agent57_acme.config import Config
from agent57_acme.environments.atari.games import published_scores
from agent57_acme.report.document import MISSING, Table, counted, format_number
from agent57_acme.report.grouping import agent_settings, collect, differing
from agent57_acme.report.scoring import MARKS, Result, by_group

PUBLISHED = {"agent57": "Agent57 (published)", "r2d2_bandit": "R2D2 bandit (published)"}
SOURCE = (
    "Published scores are from Badia et al. 2020 (arXiv 2003.13350), with that paper's training "
    "budget and scoring rule."
)
_PROTOCOL = (
    *("env.action_repeat", "env.full_action_set", "env.sticky_actions"),
    *("env.max_noops", "env.max_frames", "evaluation.epsilon"),
)


def environment_tables(results: Sequence[Result]) -> list[Table]:
    """Returns raw scores: a table of the Atari games, and one of the other environments."""
    kinds = collect(results, lambda result: bool(result.run.game))
    return [_environment_table(kinds[atari]) for atari in (True, False) if atari in kinds]


def seed_table(results: Sequence[Result]) -> Table:
    columns = {
        "Environment": [r.environment for r in results],
        "Group": [r.group for r in results],
        "Seed": [str(r.run.config.run.seed) for r in results],
        "Scored at step": [format_number(r.as_row()["scored_at_steps"], 0) for r in results],
        "Episodes": [str(r.as_row()["episodes"]) for r in results],
        "Score": [format_number(r.score) for r in results],
    }
    if any(r.run.game for r in results):
        columns["Human-normalised (%)"] = [format_number(100 * r.normalised) for r in results]
    columns["Flags"] = ["; ".join(r.flags.values()) for r in results]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    numeric = range(2, len(columns) - 1)
    return Table("Score of each seed", [*columns], rows, [results[0].rule], numeric)


def settings_tables(title: str, configs: dict[str, Config]) -> list[Table]:
    """Returns a table with a column for each config, unless they all agree."""
    columns = [agent_settings(config) for config in configs.values()]
    rows = [[key, *(column[key] for column in columns)] for key in differing(columns)]
    return [Table(title, ["Setting", *configs], rows)] if rows else []


def caveats(results: Sequence[Result]) -> list[str]:
    """Returns what the marks mean, and warnings about scores that cannot be compared."""
    notes = [f"[{mark}]: {text}." for mark, text in MARKS.items() if mark in marks(results)]
    steps = [round(result.evaluation["env_steps"]) for result in results if result.evaluation]
    if steps and max(steps) > 1.1 * min(steps):
        notes.append(
            f"The scores were taken after different amounts of training: {span(steps)} steps."
        )
    paper = Config().flat()
    for label, own in by_group(result for result in results if result.run.game).items():
        settings = own[0].run.config.flat()
        if changes := [f"{k}={settings[k]}" for k in _PROTOCOL if settings[k] != paper[k]]:
            notes.append(f"{label} departs from the paper's protocol: {', '.join(changes)}.")
    return notes


def marks(results: Sequence[Result]) -> str:
    """Returns the marks that go beside a score, such as ` [u,c]`."""
    found = [mark for mark in MARKS if any(mark in result.flags for result in results)]
    return f" [{','.join(found)}]" if found else ""


def span(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _environment_table(results: Sequence[Result]) -> Table:
    groups, atari = list(by_group(results)), bool(results[0].run.game)
    rows = []
    for environment, own in collect(results, lambda result: result.environment).items():
        seeds = by_group(own)
        rows.append([environment, *(_mean_and_spread(seeds.get(group, [])) for group in groups)])
        if game := own[0].run.game:
            scores = published_scores()[game]
            rows[-1] += map(format_number, (scores.random, scores.human, scores.agent57))
    header = ["Game" if atari else "Environment", *groups]
    notes = [results[0].rule, "Mean ± standard deviation over seeds (number of seeds)."]
    if atari:
        header += ["Random", "Human", PUBLISHED["agent57"]]
        notes.append(SOURCE)
    title = f"Raw scores on {counted(len(rows), header[0].lower())}"
    return Table(title, header, rows, notes + caveats(results), range(1, len(header)))


def _mean_and_spread(seeds: Sequence[Result]) -> str:
    scores = [result.score for result in seeds if result.evaluation]
    if not scores:
        return MISSING + marks(seeds)
    spread = f" ± {format_number(float(np.std(scores, ddof=1)))}" if len(scores) > 1 else ""
    return f"{format_number(float(np.mean(scores)))}{spread} ({len(scores)}){marks(seeds)}"
