"""The marks and notes that go with any table of scores."""

from collections.abc import Sequence

from agent57_acme.config import Config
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


def caveats(results: Sequence[Result]) -> list[str]:
    """Returns what the marks mean, and how the scores fall short of being comparable."""
    notes = [f"[{mark}]: {MARKS[mark]}." for mark in _marks_of(results)]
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


def _marks_of(results: Sequence[Result]) -> list[str]:
    return [mark for mark in MARKS if any(mark in result.flags for result in results)]


def marks(results: Sequence[Result]) -> str:
    found = _marks_of(results)
    return f" [{','.join(found)}]" if found else ""


def span(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
