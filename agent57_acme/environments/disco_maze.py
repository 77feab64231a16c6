"""The disco maze of the NGU paper."""

import numpy as np
from dm_env import specs

from agent57_acme.environments.task import MOVES, Cell, Task, moved

_WALL_COLOURS = np.array(
    [[255, 0, 0], [0, 0, 255], [255, 0, 255], [128, 0, 0], [0, 0, 128]], np.uint8
)
_AGENT_COLOUR = (0, 255, 0)


class DiscoMaze(Task):
    """A new maze for each episode, whose walls change colour at random on every step.

    Touching a wall ends the episode, and there is no reward. `coverage` in the info is the share
    of the maze's open cells that the episode has visited.
    """

    def __init__(self, seed: int, side: int = 21, max_steps: int = 500) -> None:
        if side < 5 or side % 2 == 0:
            raise ValueError("side must be odd, and at least 5")
        super().__init__(seed, max_steps)
        self._side = side

    def observation_spec(self) -> specs.Array:
        return specs.Array((self._side, self._side, 3), np.uint8)

    def get_info(self) -> dict[str, float]:
        return {"coverage": len(self._visited) / len(self._open)}

    def _begin(self) -> None:
        self._open = _carve(self._side, self._rng)
        self._walls = np.ones((self._side, self._side, 1), np.uint8)
        self._walls[tuple(zip(*self._open, strict=True))] = 0
        self._agent = self._open[self._rng.integers(len(self._open))]
        self._visited = {self._agent}

    def _act(self, action: int) -> tuple[float, bool]:
        cell = moved(self._agent, action)
        if self._walls[cell]:
            return 0.0, True
        self._agent = cell
        self._visited.add(cell)
        return 0.0, False

    def _observe(self) -> np.ndarray:
        choices = self._rng.random((self._side, self._side)) * len(_WALL_COLOURS)
        image = _WALL_COLOURS[choices.astype(np.intp)] * self._walls
        image[self._agent] = _AGENT_COLOUR
        return image


def _carve(side: int, rng: np.random.Generator) -> list[Cell]:
    """Returns the open cells of a random depth-first spanning tree over the odd coordinates."""
    unreached = {(row, column) for row in range(1, side, 2) for column in range(1, side, 2)}
    draws = iter(rng.random(len(unreached)).tolist())
    start = sorted(unreached)[int(next(draws) * len(unreached))]
    unreached.remove(start)
    cells, trail = [start], [start]
    while unreached:
        row, column = trail[-1]
        ways = [(r, c) for r, c in MOVES if (row + 2 * r, column + 2 * c) in unreached]
        if not ways:
            trail.pop()
            continue
        r, c = ways[int(next(draws) * len(ways))]
        trail.append((row + 2 * r, column + 2 * c))
        unreached.remove(trail[-1])
        cells += [(row + r, column + c), trail[-1]]
    return cells
