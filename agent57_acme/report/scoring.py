"""Gives each run one score, and says what a reader should know about it."""

import collections
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agent57_acme.environments.atari.games import human_normalised
from agent57_acme.report.grouping import collect, environment_labels, group_labels
from agent57_acme.report.loading import RunLog
from agent57_acme.report.rows import Row, episode_info, number

# Each kind of flag has a letter, which tables print beside a score.
UNFINISHED, AT_TARGET, CUT_SHORT, WRAPPED, UNSCORED, SAME_SEED, DAMAGED = "utcwndx"
MARKS = {
    UNFINISHED: "a seed is unfinished",
    AT_TARGET: "a seed stopped early at run.target_return",
    CUT_SHORT: "episodes were cut short at evaluation.max_steps",
    WRAPPED: "the game's score counter wrapped around",
    UNSCORED: "a seed has no evaluation and is left out",
    SAME_SEED: "two runs have the same seed",
    DAMAGED: "a seed has a damaged file",
}


class Result(NamedTuple):
    """A run with its labels and its score."""

    run: RunLog
    group: str
    environment: str
    evaluation: Row  # The one that is scored, or nothing.
    flags: dict[str, str]  # Explanations, by mark.
    rule: str  # How that evaluation was chosen.

    @property
    def score(self) -> float:
        return number(self.evaluation.get("mean"))

    @property
    def normalised(self) -> float:
        """1 is human. It is NaN outside Atari."""
        return human_normalised(self.run.game, self.score) if self.run.game else math.nan

    def as_row(self) -> Row:
        """Returns the run's row of the CSV file."""
        run, steps = self.run, self.evaluation.get("env_steps", math.nan)
        return {
            "group": self.group,
            "environment": self.environment,
            "seed": run.config.run.seed,
            "score": self.score,
            "human_normalised": self.normalised,
            "episodes": len(self.evaluation.get("returns", [])),
            "arm": self.evaluation.get("arm"),
            "scored_at_steps": steps,
            "scored_at_frames": steps * run.config.env.action_repeat if run.rom else None,
            "env_steps": run.env_steps,
            "status": run.status,
            "unfinished": UNFINISHED in self.flags,
            "stopped_at_target": AT_TARGET in self.flags,
            "cut_short": CUT_SHORT in self.flags,
            "score_wrapped": WRAPPED in self.flags,
            "flags": "; ".join(self.flags.values()),
            "scoring_rule": self.rule,
            "run_dir": str(run.path),
        }


def score_runs(runs: Sequence[RunLog], at_steps: int | None) -> list[Result]:
    """Returns a result for each run, sorted by environment, then group, then seed."""
    groups, environments = group_labels(runs), environment_labels(runs)
    places = list(zip(environments, groups, (run.config.run.seed for run in runs), strict=True))
    copies, results = collections.Counter(places), []
    for run, place in sorted(zip(runs, places, strict=True), key=lambda pair: pair[1]):
        environment, group, _ = place
        evaluation = run.evaluations[-1] if run.evaluations else {}
        flags = _flags(run, evaluation, at_steps, copies[place])
        results.append(Result(run, group, environment, evaluation, flags, _rule(at_steps)))
    return results


def by_group(results: Iterable[Result]) -> dict[str, list[Result]]:
    return dict(sorted(collect(results, lambda result: result.group).items()))


def _rule(at_steps: int | None) -> str:
    limit = " within {:,} environment steps, or of its final one if that was its budget"
    ending = limit.format(at_steps) if at_steps else ""
    return f"A run's score is the mean undiscounted return of its last evaluation{ending}."


def _flags(run: RunLog, evaluation: Row, at_steps: int | None, copies: int) -> dict[str, str]:
    finished, target = run.status == "finished", run.config.run.target_return
    at_target = finished and run.summary.get("stopped_by") == "target"
    at_target &= run.env_steps <= (at_steps or math.inf)
    unfinished = not at_target and (run.env_steps < at_steps if at_steps else not finished)
    progress = f"{run.env_steps:,} of {at_steps:,}" if at_steps else f"{run.env_steps:,}"
    cut_short = number(evaluation.get("cut_short"))
    wrapped = sum(wraps > 0 for wraps in episode_info(evaluation).get("score_wraps", []))
    possible = {
        UNFINISHED: (unfinished, f"unfinished at {progress} steps (status {run.status})"),
        AT_TARGET: (at_target, f"stopped at its target of {target:g} after {progress} steps"),
        CUT_SHORT: (cut_short > 0, f"{cut_short:.0f} of its episodes cut short"),
        WRAPPED: (run.rom and wrapped, f"score wrapped in {wrapped} of its episodes"),
        UNSCORED: (not evaluation, "no evaluation"),
        SAME_SEED: (copies > 1, f"{copies} runs have this seed"),
        DAMAGED: (run.damage, f"damaged {', '.join(run.damage)}"),
    }
    return {mark: text for mark, (holds, text) in possible.items() if holds}
