"""The random coin task of the Agent57 paper."""

import numpy as np
from dm_env import specs

from agent57_acme.environments.task import Task, moved


class RandomCoin(Task):
    """An empty room in which reaching a coin gives 1 and ends the episode.

    The observation is the agent's and the coin's coordinates in [-1, 1] or, with `image`, one
    plane for each.
    """

    def __init__(
        self, seed: int, side: int = 15, max_steps: int = 200, image: bool = False
    ) -> None:
        if side < 2:
            raise ValueError("side must be at least 2")
        super().__init__(seed, max_steps)
        self._side, self._image = side, image

    def observation_spec(self) -> specs.Array:
        return specs.Array((self._side, self._side, 2) if self._image else (4,), np.float32)

    def _begin(self) -> None:
        cells = self._rng.choice(self._side**2, size=2, replace=False)
        self._agent, self._coin = (divmod(int(cell), self._side) for cell in cells)

    def _act(self, action: int) -> tuple[float, bool]:
        row, column = moved(self._agent, action)
        if 0 <= row < self._side and 0 <= column < self._side:
            self._agent = row, column
        return float(self._agent == self._coin), self._agent == self._coin

    def _observe(self) -> np.ndarray:
        if self._image:
            planes = np.zeros((self._side, self._side, 2), np.float32)
            planes[self._agent][0] = planes[self._coin][1] = 1
            return planes
        scale = 2 / (self._side - 1)
        return np.array([scale * x - 1 for x in self._agent + self._coin], np.float32)
