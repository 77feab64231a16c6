"""A Gymnasium environment of your own: --env corridor:make --set env.options.length=6"""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Shows a cue on the first step, and pays for repeating it at the far end."""

    def __init__(self, length):
        self._length = length
        self.action_space = spaces.Discrete(2, start=1)
        self.observation_space = spaces.Dict(cue=spaces.Discrete(3), place=spaces.Box(0, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._steps = self.np_random.integers(1, 3), 0
        return {"cue": self._cue, "place": np.zeros(1)}, {}

    def step(self, action):
        self._steps += 1
        observation = {"cue": 0, "place": np.full(1, self._steps / (self._length + 1))}
        if self._steps <= self._length:
            return observation, 0, False, False, {}
        correct = action == self._cue
        return observation, 1 if correct else -1, True, False, {"correct": correct}


def make(seed, length=10):
    return Corridor(length)
