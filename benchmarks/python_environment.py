"""What an actor adds to each step of an environment written in Python."""

import time
from typing import Any

import numpy as np

from agent57_acme.config import load_config
from agent57_acme.environments.registry import batch_factory, with_canonical_name
from benchmarks.common import Results, measure


def overhead(name: str, seconds: float, size: int = 16) -> Results:
    """Times a batch, which adapts, checks and stacks, less the time inside its environments."""
    config = with_canonical_name(load_config("small", {"env.name": name}))
    batch: Any = batch_factory(config.env)(size, 0, 1)
    own = [0.0]

    def timed(method: Any) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            began = time.perf_counter()
            result = method(*arguments, **options)
            own[0] += time.perf_counter() - began
            return result

        return call

    for adapted in batch.group.environments:
        environment = getattr(adapted, "_environment", adapted)
        environment.step, environment.reset = timed(environment.step), timed(environment.reset)
    rng = np.random.default_rng(0)

    batch.reset()

    def step() -> None:
        batch.send(rng.integers(batch.spec.action_count, size=size))
        for index in np.flatnonzero(batch.receive().last()):
            batch.info(index)

    timing = measure(step, seconds)
    microseconds = 1e6 / (timing.calls * size)
    return {"own_us": own[0] * microseconds, "added_us": (timing.wall - own[0]) * microseconds}
