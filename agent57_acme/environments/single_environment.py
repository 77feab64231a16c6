"""Any environment that `agent57 train` takes, as one plain dm_env environment."""

from typing import Any

import dm_env
import jax
import numpy as np

from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.environments.adapters.placement import make_local_batch
from agent57_acme.environments.batch import EnvironmentBatch
from agent57_acme.environments.registry import batch_factory, with_canonical_name
from agent57_acme.environments.steps import Tree


class SingleEnvironment(dm_env.Environment):
    """Adapts a batch of one."""

    def __init__(self, batch: EnvironmentBatch) -> None:
        self._batch, self._begun = batch, False

    def reset(self) -> dm_env.TimeStep:
        self._begun = True
        return self._only(self._batch.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._begun:
            return self.reset()
        self._batch.send(np.array([int(action) - int(self.action_spec().minimum)], np.int32))
        return self._only(self._batch.receive())

    def get_info(self) -> dict[str, float]:
        return self._batch.info(0)

    def observation_spec(self) -> Tree:
        return self._batch.spec.observations

    def action_spec(self) -> Any:
        return self._batch.spec.actions

    def close(self) -> None:
        self._batch.close()

    def _only(self, batch: dm_env.TimeStep) -> dm_env.TimeStep:
        observation = jax.tree.map(
            lambda part, array: np.asarray(array[0], part.dtype),
            self.observation_spec(),
            batch.observation,
        )
        kind = dm_env.StepType(batch.step_type[0])
        if kind.first():
            return dm_env.restart(observation)
        return dm_env.TimeStep(kind, float(batch.reward[0]), float(batch.discount[0]), observation)


def make_environment(source: Any, config: Config | None = None, seed: int = 0) -> SingleEnvironment:
    """Returns a checked dm_env environment, with the `env` settings of `config` applied.

    Args:
        source: a name as for `--env`, or a Gymnasium, dm_env or gymnax environment.
        config: the settings; by default the paper's.
        seed: for a named environment, and for the first reset of a Gymnasium one.
    """
    config = config or Config()
    if isinstance(source, str):
        config = with_canonical_name(replace(config, {"env.name": source}))
        return SingleEnvironment(batch_factory(config.env)(1, seed, 1))
    name = type(getattr(source, "unwrapped", source)).__name__
    named = replace(config, {"env.name": name}).env
    return SingleEnvironment(make_local_batch(named, lambda seed: source, 1, seed))
