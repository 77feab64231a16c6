"""The random coin task of the Agent57 paper."""

import numpy as np
from dm_env import specs

from agent57_acme.environments.task import Task, moved


class RandomCoin(Task):
    """An empty room in which reaching a coin gives 1 and ends the episode.

    The observation is the agent's and the coin's coordinates in [-1, 1] or, with `image`, one
    plane for each. A `hidden` coin is left out, so that only a search of the room finds it.
    """

    def __init__(
        self,
        seed: int,
        side: int = 15,
        max_steps: int = 200,
        image: bool = False,
        hidden: bool = False,
    ) -> None:
        if side < 2:
            raise ValueError("side must be at least 2")
        super().__init__(seed, max_steps)
        self._side, self._image, self._shown = side, image, 1 if hidden else 2

    def observation_spec(self) -> specs.Array:
        shape = (self._side, self._side, self._shown) if self._image else (2 * self._shown,)
        return specs.Array(shape, np.float32)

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
            return planes[..., : self._shown]
        scale = 2 / (self._side - 1)
        coordinates = (self._agent + self._coin)[: 2 * self._shown]
        return np.array([scale * x - 1 for x in coordinates], np.float32)
