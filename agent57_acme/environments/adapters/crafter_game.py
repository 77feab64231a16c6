"""Crafter, which follows the old Gym's API, as a Gymnasium environment."""

from typing import Any

import crafter
import gymnasium
import numpy as np
from gymnasium import spaces


class CrafterGame(gymnasium.Env):
    """Death terminates an episode, and Crafter's time limit truncates it."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium declares it so.)

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode, self._options = render_mode, options
        self._game = crafter.Env(**options)
        self.action_space = spaces.Discrete(self._game.action_space.n)
        self.observation_space = spaces.Box(0, 255, self._game.observation_space.shape, np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._game = crafter.Env(seed=seed, **self._options)
        self._image = self._game.reset()
        return self._image, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Reports each achievement as 0 or 1, so that its mean is Crafter's success rate."""
        self._image, reward, done, info = self._game.step(action)
        dead = info["discount"] == 0
        unlocked = {name: count > 0 for name, count in info["achievements"].items()}
        return self._image, reward, dead, bool(done) and not dead, {"achievements": unlocked}

    def render(self) -> Any:
        """Crafter's own `render` draws random numbers at night, and so would change the game."""
        return self._image
