"""`Agent57` under Acme's `EnvironmentLoop`."""

import time
from typing import Any

import acme
import dm_env
import jax
import numpy as np
from acme.utils import loggers

import agent57_acme as a57
from agent57_acme.config import Config
from agent57_acme.environments.registry import batch_factory
from benchmarks.common import Results, measure


class OneEnvironment(dm_env.Environment):
    """A batch of one of our environments, as a plain dm_env environment."""

    def __init__(self, config: Config) -> None:
        self._batch = batch_factory(config.env)(1, 0, 1)
        self.steps = 0

    def reset(self) -> dm_env.TimeStep:
        return dm_env.restart(self._batch.reset().observation[0])

    def step(self, action: Any) -> dm_env.TimeStep:
        self.steps += 1
        self._batch.send(np.array([action], np.int32))
        kind, *rest = jax.tree.map(lambda x: x[0], self._batch.receive())
        return dm_env.TimeStep(dm_env.StepType(kind), *rest)

    def observation_spec(self) -> Any:
        return self._batch.spec.observations

    def action_spec(self) -> Any:
        return self._batch.spec.actions

    def reward_spec(self) -> Any:
        return dm_env.specs.Array((), np.float32)

    def discount_spec(self) -> Any:
        return dm_env.specs.BoundedArray((), np.float32, 0, 1)


def environment_loop(name: str, presets: str, seconds: float) -> Results:
    config = a57.load_config(presets, {"env.name": name, "replay.min_sequences": 32})
    environment = OneEnvironment(config)
    with a57.Agent57(acme.make_environment_spec(environment), config) as agent:
        loop = acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger())
        while agent.save().updates < 3:
            loop.run_episode()
        steps, updates, began = environment.steps, agent.save().updates, time.perf_counter()
        measure(loop.run_episode, seconds)
        updates, span = agent.save().updates - updates, time.perf_counter() - began
    return {
        "steps_per_second": (environment.steps - steps) / span,
        "updates_per_second": updates / span,
    }
