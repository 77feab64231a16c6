"""A batch of dm_env or Gymnasium environments, stepped one after another."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dm_env
import gymnasium
import numpy as np

from agent57_acme.algorithm.spec import make_spec, unusable
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.from_gymnasium import FromGymnasium
from agent57_acme.environments.reader import TimestepReader


class PythonBatch:
    def __init__(
        self, config: EnvConfig, make: Callable[[int], object], size: int, seed: int, threads: int
    ) -> None:
        self._environments = [_make_one(config, make, seed + index) for index in range(size)]
        example = self._environments[0]
        self.spec = make_spec(example.observation_spec(), example.action_spec(), config)
        self.size = size
        self._reader = TimestepReader(self.spec, config)
        self._actions = np.zeros(size, self.spec.actions.dtype)
        self._ended = [True] * size

    def reset(self) -> dm_env.TimeStep:
        self._ended = [True] * self.size
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        self._actions = (actions + int(self.spec.actions.minimum)).astype(self._actions.dtype)

    def receive(self) -> dm_env.TimeStep:
        timesteps = [
            environment.reset() if ended else environment.step(action)
            for environment, ended, action in zip(
                self._environments, self._ended, self._actions, strict=True
            )
        ]
        stacked = self._reader.read(timesteps)
        self._ended = (stacked.step_type == int(dm_env.StepType.LAST)).tolist()
        return stacked

    def info(self, index: int) -> dict[str, float]:
        """Asks `get_info`, as Acme's observers do."""
        get_info = getattr(self._environments[index], "get_info", dict)
        return dict(_numbers(get_info() or {}))

    def close(self) -> None:
        for environment in self._environments:
            environment.close()


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{key}/")
        elif isinstance(value, numbers.Real) and math.isfinite(value):
            yield f"{prefix}{key}", float(value)


def _make_one(config: EnvConfig, make: Callable[[int], object], seed: int) -> dm_env.Environment:
    try:
        environment = make(seed)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}".rstrip(".")
        raise unusable(config, f"making it raised {problem}") from error
    if isinstance(environment, gymnasium.Env):
        return FromGymnasium(environment, seed, config)
    if not isinstance(environment, dm_env.Environment):
        problem = f"making it gave {environment!r:.200}, not a dm_env or Gymnasium environment"
        raise unusable(config, problem)
    return environment
