"""An environment for a long soak that leaves the machine free for other work."""

import time

import dm_env

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.registry import batch_factory
from agent57_acme.environments.single_environment import SingleEnvironment


class SlowGame(SingleEnvironment):
    """Ms. Pac-Man, with a pause before each step."""

    def __init__(self, seed: int) -> None:
        super().__init__(batch_factory(EnvConfig(name="ms_pacman", frame_stack=2))(1, seed, 1))

    def step(self, action: int) -> dm_env.TimeStep:
        time.sleep(0.003)
        return super().step(action)
