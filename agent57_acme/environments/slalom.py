"""A task like Atari's Skiing, which pays only at the finish."""

import numpy as np
from dm_env import specs

from agent57_acme.environments.spec import Categories
from agent57_acme.environments.steps import Tree
from agent57_acme.environments.task import Task

_COLUMNS = 5
_ROWS_BETWEEN_GATES = _COLUMNS  # Enough to cross the whole slope.


class Slalom(Task):
    """Steer left, straight or right through gates in random columns, then coast for `delay` steps.

    The finish pays the share of gates passed. As in Skiing, a counter of them is on show.
    """

    def __init__(self, seed: int, gates: int = 2, delay: int = 300) -> None:
        if gates < 1 or delay < 0:
            raise ValueError("gates must be at least 1, and delay at least 0")
        self._gates, self._course = gates, gates * _ROWS_BETWEEN_GATES
        super().__init__(seed, self._course + delay)

    def observation_spec(self) -> Tree:
        highest = [2 * _COLUMNS - 1, _ROWS_BETWEEN_GATES, self._gates]
        return {
            "course": Categories((3,), np.int32, 0, highest),
            "progress": specs.Array((), np.float32),
        }

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(3)

    def _begin(self) -> None:
        self._column, self._passed = _COLUMNS // 2, 0
        self._gate = int(self._rng.integers(_COLUMNS))

    def _act(self, action: int) -> tuple[float, bool]:
        self._column = min(max(self._column + action - 1, 0), _COLUMNS - 1)
        if self._steps <= self._course and self._steps % _ROWS_BETWEEN_GATES == 0:
            self._passed += self._column == self._gate
            self._gate = int(self._rng.integers(_COLUMNS))
        finished = self._steps == self._max_steps
        return finished * self._passed / self._gates, finished

    def _observe(self) -> Tree:
        """Gives the next gate's offset and distance, which are 0 after the last, and the count."""
        offset = distance = 0
        if self._steps < self._course:
            offset = self._gate - self._column + _COLUMNS
            distance = _ROWS_BETWEEN_GATES - self._steps % _ROWS_BETWEEN_GATES
        return {
            "course": np.array([offset, distance, self._passed], np.int32),
            "progress": np.float32(self._steps / self._max_steps),
        }
