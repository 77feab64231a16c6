"""How much faster a slow environment steps in worker processes."""

import time

import dm_env
import numpy as np

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.environments.registry import batch_factory
from agent57_acme.system import machine
from benchmarks.common import Results, check, measure


class SlowRoom(RandomCoin):
    """Computes for a millisecond on each step. Sleeping would overlap even on one core."""

    def step(self, action: int) -> dm_env.TimeStep:
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return super().step(action)


def speed_up(seconds: float, size: int = 16) -> Results:
    """Compares the default settings on one core and on two."""
    check(machine.available_cores() >= 2, "this needs two cores")
    one, two = (_steps_per_second(cores, size, seconds) for cores in (1, 2))
    check(two >= 1.7 * one, f"two cores give {two:.0f} steps a second, and one gives {one:.0f}")
    return {"one_core": one, "two_cores": two, "speed_up": two / one}


def _steps_per_second(cores: int, size: int, seconds: float) -> float:
    batch = batch_factory(EnvConfig(name=f"{__name__}:SlowRoom"))(size, 0, cores)
    rng = np.random.default_rng(0)

    def step() -> None:
        batch.send(rng.integers(batch.spec.action_count, size=size))
        batch.receive()

    batch.reset()
    timing = measure(step, seconds)
    batch.close()
    return timing.calls * size / timing.wall
