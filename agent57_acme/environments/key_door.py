"""A gridworld with one distant reward."""

import numpy as np

from agent57_acme.environments.spec import Categories
from agent57_acme.environments.task import Task, moved


class KeyDoor(Task):
    """Two square rooms. The key opens the door between them, and the goal gives 1.

    S . . D . . .      The shortest way takes 5 × side - 3 - 6 × inset moves.
    . . . # . . .      The observation is the row, the column and whether the key is held.
    . . K # . . G

    `inset` moves the key, door and goal that many cells out of their corners.
    """

    def __init__(self, seed: int, side: int = 10, max_steps: int = 150, inset: int = 0) -> None:
        if inset not in range(side - 1):
            raise ValueError("side must be at least 2, and inset a whole number from 0 to side - 2")
        super().__init__(seed, max_steps)
        self._side, self._door, far = side, (inset, side), side - 1 - inset
        self._key, self._goal = (far, far), (far, side + 1 + far)

    def observation_spec(self) -> Categories:
        return Categories((3,), np.int32, 0, [self._side - 1, 2 * self._side, 1])

    def get_info(self) -> dict[str, float]:
        return {"has_key": self._has_key}

    def _begin(self) -> None:
        self._agent, self._has_key = (0, 0), False

    def _act(self, action: int) -> tuple[float, bool]:
        row, column = moved(self._agent, action)
        inside = 0 <= row < self._side and 0 <= column <= 2 * self._side
        if inside and (column != self._side or ((row, column) == self._door and self._has_key)):
            self._agent = row, column
        self._has_key |= self._agent == self._key
        return float(self._agent == self._goal), self._agent == self._goal

    def _observe(self) -> np.ndarray:
        return np.array([*self._agent, self._has_key], np.int32)
