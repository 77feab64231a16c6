"""Says in plain words why a run may not be learning, when its metrics show a reason."""

import math
import re
from collections.abc import Sequence

import numpy as np

from agent57_acme.algorithm.arms import gammas
from agent57_acme.evaluation.scores import mean_interval
from agent57_acme.report.curves import column
from agent57_acme.report.document import counted
from agent57_acme.report.loading import TRAINING, RunLog
from agent57_acme.report.rows import number

_FEWEST_UPDATES, _FEWEST_TARGET_COPIES = 1000, 10
_NEARLY_ALL = 0.9
_WHEN_ALL_IS_NEW = {"new_share": 1, "episodic_novelty": 30}  # What each metric then reads.
_COMPARED_ROWS = 5
_VALUE_MARGIN = 100  # A value has diverged at this many times what the rewards seen can explain.


def diagnose(run: RunLog) -> list[str]:
    """A run whose score has clearly risen is learning, so only its values are checked."""
    if not run.training:
        return []
    findings = [_diverging_values(run)]
    if not _has_improved(run):
        findings += [_no_reward(run), _few_updates(run), _everything_is_new(run)]
    return [text for text in findings if text]


def _has_improved(run: RunLog) -> bool:
    """Compares the first evaluation with the last, and the first training returns with the last."""
    if run.summary.get("stopped_by") == "target":
        return True
    episodes = [row["returns"] for row in run.evaluations] or [[]]
    returns = _logged(run, "episode_return").tolist()
    count = max(1, min(_COMPARED_ROWS, len(returns) // 2))
    return _is_above(episodes[-1], episodes[0]) or _is_above(returns[-count:], returns[:count])


def _is_above(later: Sequence[float], earlier: Sequence[float]) -> bool:
    """Returns whether the 95% intervals of the two means lie apart."""
    if min(len(later), len(earlier)) < 2:
        return False
    return bool(mean_interval(np.array(later))[0] > mean_interval(np.array(earlier))[1])


def _no_reward(run: RunLog) -> str | None:
    advice = "Train for longer, explore more, or check that the environment pays what you expect."
    if _constant(run, "extrinsic_reward|episode_return") == 0:
        return f"No reward has been seen yet in {counted(run.env_steps, 'training step')}. {advice}"
    if (value := _constant(run, "episode_return")) < 0:  # Each step costs, and no goal was met.
        return f"No reward has been seen yet: every training episode returned {value:g}. {advice}"
    return None


def _constant(run: RunLog, keys: str) -> float:
    """Returns the only value that the keys ever have, or NaN.

    It reads the whole file, because the sample of a long log could miss a rare reward.
    """
    pattern = re.compile(rf'"(?:{keys})": ?(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)[,}}]'.encode())
    seen: set[float] = set()
    with (run.path / TRAINING).open("rb") as file:
        for line in file:
            seen.update(map(float, pattern.findall(line)))
            if len(seen) > 1:
                return math.nan
    return seen.pop() if seen else math.nan


def _few_updates(run: RunLog) -> str | None:
    updates, replay = number(run.training[-1].get("learner_updates")), run.config.replay
    enough = max(_FEWEST_UPDATES, _FEWEST_TARGET_COPIES * run.config.learner.target_period)
    if updates == 0:
        return (
            "Too few updates: the learner has made none. It starts once replay holds "
            f"{counted(replay.min_sequences, 'sequence')} (replay.min_sequences), which takes at "
            f"least {replay.min_sequences * replay.block_length:,} steps. Train for longer, or "
            "lower that setting."
        )
    if updates < enough:
        return (
            f"Too few updates: the learner has made {updates:,.0f}, and with these settings it "
            f"may need {enough:,} or more. Train for longer, or raise replay.samples_per_insert."
        )
    return None


def _everything_is_new(run: RunLog) -> str | None:
    for key, level in _WHEN_ALL_IS_NEW.items():
        values = _logged(run, key)
        recent = values[len(values) * 3 // 4 :]
        if len(recent) and recent.mean() >= _NEARLY_ALL * level and run.config.arms.beta_max:
            return (
                f"The embedding finds almost everything new: {key} has lately averaged "
                f"{recent.mean():.3g}, and new states give about {level}. The intrinsic reward "
                "then cannot tell exploring from going in circles. The embedding may need more "
                "updates, or the observations may hold noise or a clock."
            )
    return None


def _diverging_values(run: RunLog) -> str | None:
    advice = "Lower learner.learning_rate, or raise learner.target_period."
    for stream in ("extrinsic", "intrinsic", "mixed"):
        key = f"{stream}_value"
        logged = [row[key] for row in run.training if isinstance(row.get(key), int | float)]
        value, limit = np.median(np.abs(logged[-3:] or [0])), _value_limit(run, stream)
        if not math.isfinite(value):
            return f"The values diverge: {key} is no longer a finite number. {advice}"
        if value > limit:
            return (
                f"The values diverge: {key} has reached a size of {value:,.4g}, far beyond what "
                f"the rewards seen can explain. {advice}"
            )
    return None


def _value_limit(run: RunLog, stream: str) -> float:
    """Returns the size beyond which a network's mean output has diverged."""

    def largest(key: str) -> float:
        return np.abs(_logged(run, key)).max(initial=0)

    horizon = 1 / (1 - gammas(run.config.arms).max())
    extrinsic = max(1, largest("episode_return"), horizon * largest("extrinsic_reward"))
    intrinsic = horizon * max(1, largest("intrinsic_reward"))  # The learner may standardise it.
    mixed = extrinsic + run.config.arms.beta_max * intrinsic
    limit = _VALUE_MARGIN * {"extrinsic": extrinsic, "intrinsic": intrinsic, "mixed": mixed}[stream]
    return math.sqrt(limit) + limit / 1000  # Just above h(limit), of networks/rescaling.py.


def _logged(run: RunLog, key: str) -> np.ndarray:
    values = column(run.training, key)
    return values[np.isfinite(values)]
