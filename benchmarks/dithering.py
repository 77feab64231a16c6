"""How often chance alone reaches the goal of `key_door`."""

from typing import Any

import numpy as np

from agent57_acme.environments.key_door import KeyDoor
from benchmarks.common import Results


def goals_by_chance(options: dict[str, Any], episodes: int) -> Results:
    """Counts the goals of two policies. The second draws a new action on one step in five."""
    task, rng = KeyDoor(0, **options), np.random.default_rng(0)

    def play(repeat: float) -> float:
        timestep, action = task.reset(), int(4 * rng.random())
        while not timestep.last():
            timestep = task.step(action)
            action = action if rng.random() < repeat else int(4 * rng.random())
        return timestep.reward

    policies = {"uniform": 0.0, "repeating": 0.8}
    goals = {name: sum(play(repeat) for _ in range(episodes)) for name, repeat in policies.items()}
    return {"episodes": episodes, **goals}
