"""A Gymnasium environment as a dm_env one."""

from typing import Any

import dm_env
import gymnasium
import numpy as np
from dm_env import specs
from gymnasium import spaces

from agent57_acme.algorithm.spec import Categories, unusable
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config.schema import EnvConfig


class FromGymnasium(dm_env.Environment):
    """Termination has discount 0, and truncation alone has discount 1. Reset it after either."""

    def __init__(self, environment: gymnasium.Env, seed: int, config: EnvConfig) -> None:
        self._environment, self._config = environment, config
        self._seed: int | None = seed
        self._info: dict[str, Any] = {}

    def reset(self) -> dm_env.TimeStep:
        observation, self._info = self._unpack("reset", self._environment.reset(seed=self._seed), 2)
        self._seed = None  # Later episodes continue the random stream.
        return dm_env.restart(observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        outcome = self._unpack("step", self._environment.step(int(action)), 5)
        observation, reward, terminated, truncated, self._info = outcome
        kind = dm_env.StepType.LAST if terminated or truncated else dm_env.StepType.MID
        return dm_env.TimeStep(kind, reward, 0.0 if terminated else 1.0, observation)

    def get_info(self) -> dict[str, Any]:
        return self._info

    def observation_spec(self) -> Tree:
        return _to_spec(self._environment.observation_space)

    def action_spec(self) -> Any:
        space = self._environment.action_space
        if not isinstance(space, spaces.Discrete):
            raise unusable(self._config, f"actions must be Discrete, but their space is {space}")
        return specs.BoundedArray((), np.int64, space.start, space.start + space.n - 1)

    def close(self) -> None:
        self._environment.close()

    def _unpack(self, method: str, outcome: Any, count: int) -> tuple[Any, ...]:
        if not isinstance(outcome, tuple) or len(outcome) != count:
            problem = f"{method} gave {outcome!r:.200}, not the {count} values of Gymnasium's API"
            raise unusable(self._config, problem)
        return outcome


def _to_spec(space: spaces.Space) -> Tree:
    if isinstance(space, spaces.Dict):
        return {key: _to_spec(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_to_spec, space))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        count = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return Categories(space.shape, space.dtype, space.start, space.start + count - 1)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return specs.Array(space.shape, space.dtype)
    return type(space).__name__  # An error, unless env.observation_keys leaves it out.
