"""Gives each run one score, and says what a reader should know about it."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Sequence

from agent57_acme.environments.games import human_normalised
from agent57_acme.report.grouping import collect, environment_labels, group_labels
from agent57_acme.report.loading import Run
from agent57_acme.report.rows import Row, number

# A mark beside a score stands for one kind of flag.
UNFINISHED, AT_TARGET, CUT_SHORT, WRAPPED, UNSCORED, SAME_SEED = "u", "t", "c", "w", "n", "d"
MARKS = {
    UNFINISHED: "a seed is unfinished",
    AT_TARGET: "a seed stopped early at run.target_return",
    CUT_SHORT: "episodes were cut short at evaluation.max_steps",
    WRAPPED: "the game's score counter wrapped around",
    UNSCORED: "a seed has no evaluation and is left out",
    SAME_SEED: "two runs have the same seed",
}


@dataclasses.dataclass(frozen=True)
class Result:
    run: Run
    group: str
    environment: str
    evaluation: Row  # The one that is scored, or nothing.
    flags: dict[str, str]  # By mark.

    @property
    def score(self) -> float:
        return number(self.evaluation.get("mean"))

    @property
    def normalised(self) -> float:
        """1 is human. It is NaN outside Atari."""
        return human_normalised(self.run.game, self.score) if self.run.game else math.nan

    @property
    def returns(self) -> list[float]:
        return episode_values(self.evaluation.get("returns"))


def score_runs(runs: Sequence[Run], at_steps: int | None) -> list[Result]:
    """Returns a result for each run, sorted by environment, then group, then seed."""
    groups, environments = group_labels(runs), environment_labels(runs)
    places = list(zip(environments, groups, (run.config.run.seed for run in runs), strict=True))
    copies, results = collections.Counter(places), []
    for run, place in sorted(zip(runs, places, strict=True), key=lambda pair: pair[1]):
        environment, group, _ = place
        evaluation = run.evaluations[-1] if run.evaluations else {}
        flags = _flags(run, evaluation, at_steps, copies[place])
        results.append(Result(run, group, environment, evaluation, flags))
    return results


def by_group(results: Iterable[Result]) -> dict[str, list[Result]]:
    return dict(sorted(collect(results, lambda result: result.group).items()))


def scoring_rule(at_steps: int | None) -> str:
    rule = "A run's score is the mean undiscounted return of its last evaluation"
    if at_steps is None:
        return f"{rule}."
    return (
        f"{rule} within {at_steps:,} environment steps, or of its final one if that was its budget."
    )


def episode_values(values: object) -> list[float]:
    """Returns the numbers in a list that has an entry, perhaps null, for each episode."""
    numbers = map(number, values if isinstance(values, list) else [])
    return [value for value in numbers if not math.isnan(value)]


def episode_info(evaluation: Row) -> dict[str, list[float]]:
    info = evaluation.get("info")
    return {k: episode_values(v) for k, v in info.items()} if isinstance(info, dict) else {}


def _flags(run: Run, evaluation: Row, at_steps: int | None, copies: int) -> dict[str, str]:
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
        WRAPPED: (run.game and wrapped, f"score wrapped in {wrapped} of its episodes"),
        UNSCORED: (not evaluation, "no evaluation"),
        SAME_SEED: (copies > 1, f"{copies} runs have this seed"),
    }
    return {mark: text for mark, (holds, text) in possible.items() if holds}
