"""What the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import load_config
from agent57_acme.environments.registry import batch_factory
from agent57_acme.environments.steps import STEP_WIDTH, Sequences, columns
from agent57_acme.training.plan import make_plan

Results = dict[str, Any]


class Timing(NamedTuple):
    calls: int
    wall: float
    cpu: float  # Of the whole process.


def measure(
    call: Callable[[], object], seconds: float, wait: Callable[[], object] = lambda: None
) -> Timing:
    """Repeats `call` for `seconds`, and at least twice. `wait` waits for work still queued."""
    wait()
    calls, wall, cpu = 0, time.perf_counter(), time.process_time()
    while calls < 2 or time.perf_counter() - wall < seconds:
        call()
        calls += 1
    wait()
    return Timing(calls, time.perf_counter() - wall, time.process_time() - cpu)


def networks_for(environment: str, presets: str, overrides: dict[str, Any]) -> Networks:
    config = load_config(presets, {"env.name": environment, **overrides})
    config = make_plan(config).config
    return Networks(batch_factory(config.env)(1, 0, 1).spec, config)


def random_sequences(networks: Networks, batch: int, length: int) -> Sequences:
    """Noise of the right shapes; the arithmetic costs the same on any values."""
    rng = np.random.default_rng(0)
    packed = np.zeros((batch, length, STEP_WIDTH), np.float32)
    steps = columns(packed)
    steps.discount[:] = steps.behaviour_prob[:] = 1
    steps.extrinsic_reward[:], steps.intrinsic_reward[:] = rng.random((2, batch, length))
    steps.action[:] = rng.integers(networks.spec.action_count, size=(batch, length))
    observation = jax.tree.map(
        lambda zeros: rng.integers(256, size=zeros.shape, dtype=np.uint8).astype(zeros.dtype),
        networks.spec.blank_observation(batch, length),
    )
    return Sequences(observation, packed, np.zeros(networks.q.state_shape(batch), np.float32))


def check(holds: bool, problem: object) -> None:
    if not holds:
        raise AssertionError(problem)
