"""What the built-in tasks share."""

import abc

import dm_env
import numpy as np
from dm_env import specs

from agent57_acme.environments.steps import Tree

Cell = tuple[int, int]
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class Task(dm_env.Environment):
    """An episodic task, truncated after `max_steps`. Its actions are the four moves by default."""

    def __init__(self, seed: int, max_steps: int) -> None:
        if max_steps < 1:
            raise ValueError("max_steps must be at least 1")
        self._rng, self._max_steps = np.random.default_rng(seed), max_steps
        self._steps, self._ended = 0, True

    def reset(self) -> dm_env.TimeStep:
        self._steps, self._ended = 0, False
        self._begin()
        return dm_env.restart(self._observe())

    def step(self, action: int) -> dm_env.TimeStep:
        if self._ended:
            return self.reset()
        self._steps += 1
        reward, terminal = self._act(int(action))
        self._ended = terminal or self._steps == self._max_steps
        kind = dm_env.StepType.LAST if self._ended else dm_env.StepType.MID
        return dm_env.TimeStep(kind, reward, 0.0 if terminal else 1.0, self._observe())

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(MOVES))

    @abc.abstractmethod
    def _begin(self) -> None: ...

    @abc.abstractmethod
    def _act(self, action: int) -> tuple[float, bool]:
        """Returns the reward, and whether the episode has terminated."""

    @abc.abstractmethod
    def _observe(self) -> Tree: ...


def moved(cell: Cell, action: int) -> Cell:
    return cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
