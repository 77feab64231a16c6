"""The random coin task of the Agent57 paper."""

import dm_env
import numpy as np
from dm_env import specs

_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class RandomCoin(dm_env.Environment):
    """An empty room in which reaching a coin gives 1 and ends the episode.

    The observation is the agent's and the coin's coordinates in [-1, 1] or, with `image`, one
    plane for each. An episode is truncated after `max_steps`.
    """

    def __init__(
        self, seed: int, side: int = 15, max_steps: int = 200, image: bool = False
    ) -> None:
        if side < 2 or max_steps < 1:
            raise ValueError("side must be at least 2, and max_steps at least 1")
        self._rng = np.random.default_rng(seed)
        self._side, self._max_steps, self._image = side, max_steps, image
        self._agent = self._coin = (0, 0)
        self._steps = max_steps

    def reset(self) -> dm_env.TimeStep:
        cells = self._rng.choice(self._side**2, size=2, replace=False)
        self._agent, self._coin = (divmod(int(cell), self._side) for cell in cells)
        self._steps = 0
        return dm_env.restart(self._observe())

    def step(self, action: int) -> dm_env.TimeStep:
        if self._agent == self._coin or self._steps == self._max_steps:
            return self.reset()
        row, column = self._agent[0] + _MOVES[action][0], self._agent[1] + _MOVES[action][1]
        if 0 <= row < self._side and 0 <= column < self._side:
            self._agent = row, column
        self._steps += 1
        if self._agent == self._coin:
            return dm_env.termination(1.0, self._observe())
        if self._steps == self._max_steps:
            return dm_env.truncation(0.0, self._observe())
        return dm_env.transition(0.0, self._observe())

    def observation_spec(self) -> specs.Array:
        return specs.Array((self._side, self._side, 2) if self._image else (4,), np.float32)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(_MOVES))

    def _observe(self) -> np.ndarray:
        if self._image:
            planes = np.zeros((self._side, self._side, 2), np.float32)
            planes[self._agent][0] = planes[self._coin][1] = 1
            return planes
        scale = 2 / (self._side - 1)
        return np.array([scale * x - 1 for x in self._agent + self._coin], np.float32)
