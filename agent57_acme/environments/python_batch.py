"""A batch of dm_env environments, stepped one after another."""

from collections.abc import Callable, Sequence

import dm_env
import jax
import numpy as np

from agent57_acme.algorithm.spec import Spec, make_spec
from agent57_acme.errors import InputError


class PythonBatch:
    def __init__(
        self,
        name: str,
        make: Callable[[int], dm_env.Environment],
        size: int,
        seed: int,
        threads: int,
    ) -> None:
        self._environments = [_make_one(name, make, seed + index) for index in range(size)]
        example = self._environments[0]
        self.spec = make_spec(example.observation_spec(), example.action_spec())
        self.size = size
        self._actions = np.zeros(size, self.spec.actions.dtype)
        self._ended = [True] * size

    def reset(self) -> dm_env.TimeStep:
        self._ended = [True] * self.size
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        self._actions = (actions + self.spec.actions.minimum).astype(self._actions.dtype)

    def receive(self) -> dm_env.TimeStep:
        timesteps = [
            environment.reset() if ended else environment.step(action)
            for environment, ended, action in zip(
                self._environments, self._ended, self._actions, strict=True
            )
        ]
        self._ended = [timestep.last() for timestep in timesteps]
        return stack_timesteps(timesteps, self.spec)

    def close(self) -> None:
        for environment in self._environments:
            environment.close()


def stack_timesteps(timesteps: Sequence[dm_env.TimeStep], spec: Spec) -> dm_env.TimeStep:
    kinds, rewards, discounts, observations = zip(*timesteps, strict=True)
    return dm_env.TimeStep(
        step_type=np.array(kinds, np.int32),
        reward=np.array([0 if r is None else r for r in rewards], np.float32),
        discount=np.array([1 if d is None else d for d in discounts], np.float32),
        observation=jax.tree.map(
            lambda part, *values: np.array(values, jax.dtypes.canonicalize_dtype(part.dtype)),
            spec.observations,
            *observations,
        ),
    )


def _make_one(name: str, make: Callable[[int], object], seed: int) -> dm_env.Environment:
    try:
        environment = make(seed)
    except Exception as error:
        raise InputError(f"Cannot make '{name}': {type(error).__name__}: {error}") from error
    if not isinstance(environment, dm_env.Environment):
        raise InputError(f"'{name}' gave {environment!r}, which is not a dm_env environment.")
    return environment
