"""An environment with illegal actions: --env masked_actions:make"""

import gymnasium
import numpy as np
from gymnasium import spaces


class Cards(gymnasium.Env):
    """Pays for playing six cards from lowest to highest. A card can be played only once."""

    action_space = spaces.Discrete(6)
    observation_space = spaces.Discrete(7)  # The number of cards played.

    def reset(self, *, seed=None, options=None):
        self._hand = np.ones(6, bool)
        return 0, {}

    def step(self, action):
        if not self._hand[action]:
            raise ValueError(f"card {action} has been played")
        reward = float(action == self._hand.argmax())
        self._hand[action] = False
        return 6 - self._hand.sum(), reward, not self._hand.any(), False, {}

    def action_masks(self):
        return self._hand


def make(seed):
    return Cards()
