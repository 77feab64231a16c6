"""An environment that raises in mid-run."""

from agent57_acme.environments.random_coin import RandomCoin


class FragileRoom(RandomCoin):
    steps_left = 100

    def step(self, action):
        self.steps_left -= 1
        if not self.steps_left:
            raise OSError("the floor gave way")
        return super().step(action)


def make(seed):
    return FragileRoom(seed)
