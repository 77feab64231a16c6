"""Sums up the reports of one logging interval."""

import collections
from typing import Any

import numpy as np

from agent57_acme.agent.reports import Episode, NodeReport

_BOTH_WAITING = 0.5


class Interval:
    def __init__(self, arms: int) -> None:
        self._arms = arms
        self._env_steps = self._updates = 0
        self._episodes: list[Episode] = []
        self._metrics: dict[str, list[float]] = collections.defaultdict(list)
        self._seconds: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )

    def add(self, report: NodeReport) -> None:
        self._env_steps += report.env_steps
        self._updates += report.updates
        self._episodes += report.episodes
        for name, value in report.metrics.items():
            self._metrics[name].append(value)
        for episode in report.episodes:
            for name, value in episode.info.items():
                self._metrics[f"info/{name}"].append(value)
        self._seconds[report.role].update(report.seconds)

    def row(self, seconds: float) -> dict[str, Any]:
        """Returns the metrics of an interval that lasted `seconds`."""
        row: dict[str, Any] = {
            "steps_per_second": self._env_steps / seconds,
            "updates_per_second": self._updates / seconds,
            **{name: float(np.mean(values)) for name, values in self._metrics.items()},
        }
        for role, activities in self._seconds.items():
            for activity, spent in activities.items():
                row[f"{role}_time/{activity}"] = spent / activities.total()
        if self._updates:
            row["bottleneck"] = bottleneck(row)
        if self._episodes:
            _, arms, returns, lengths, _ = zip(*self._episodes, strict=True)
            counts = np.bincount(arms, minlength=self._arms).tolist()
            totals = np.bincount(arms, returns, self._arms).tolist()
            row |= {
                "episode_return": float(np.mean(returns)),
                "episode_length": float(np.mean(lengths)),
                "arm_episodes": counts,
                "arm_returns": [t / n if n else None for t, n in zip(totals, counts, strict=True)],
            }
        return row


def bottleneck(row: dict[str, Any]) -> str:
    """Names the part that the others wait for, from the shares of time in `row`."""

    def share(role: str, *activities: str) -> float:
        return sum(row.get(f"{role}_time/{activity}", 0) for activity in activities)

    if "process_time/update" in row:
        spent = {
            "actors": share("process", "environment", "inference"),
            "replay": share("process", "replay"),
            "learner": share("process", "update"),
        }
        return max(spent, key=spent.__getitem__)
    # An actor that sent no report was blocked by replay.
    actors_wait = row.get("actor_time/replay", 1)
    learner_waits = share("learner", "replay")
    if min(actors_wait, learner_waits) > _BOTH_WAITING:
        return "replay"
    return "actors" if learner_waits > actors_wait else "learner"
