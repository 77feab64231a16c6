"""An environment that goes wrong in mid-run."""

import subprocess

from agent57_acme.environments.random_coin import RandomCoin


class FragileRoom(RandomCoin):
    steps_left = 100

    def __init__(self, seed, fault):
        super().__init__(seed)
        self._fault = fault

    def step(self, action):
        self.steps_left -= 1
        if self.steps_left:
            return super().step(action)
        if self._fault == "bad_reward":
            return super().step(action)._replace(reward=float("nan"))
        if self._fault == "hang":
            subprocess.run(["sleep", "3600"])
        raise OSError("the floor gave way")


def make(seed, fault="raise"):
    return FragileRoom(seed, fault)
