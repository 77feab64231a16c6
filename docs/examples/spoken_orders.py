"""Text to observe, and two choices to make at once: --env spoken_orders:make"""

import gymnasium
from gymnasium import spaces

SIZES, DRINKS = ["small", "large"], ["tea", "coffee", "milk"]


class Cafe(gymnasium.Env):
    """Pays 1 for serving what was ordered."""

    action_space = spaces.MultiDiscrete([len(SIZES), len(DRINKS)])
    observation_space = spaces.Text(40, charset="abcdefghijklmnopqrstuvwxyz ")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._order = self.np_random.integers(self.action_space.nvec)
        return f"a {SIZES[self._order[0]]} {DRINKS[self._order[1]]} please", {}

    def step(self, action):
        return "thank you", float((action == self._order).all()), True, False, {}


def make(seed):
    return Cafe()
