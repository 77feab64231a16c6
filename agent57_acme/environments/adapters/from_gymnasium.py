"""A Gymnasium environment as a dm_env one."""

from collections.abc import Mapping
from typing import Any

import dm_env
import gymnasium
import numpy as np
from dm_env import specs
from gymnasium import spaces

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.spec import CODE_LIMIT, Categories, unusable
from agent57_acme.environments.steps import Tree

_MID, _LAST = dm_env.StepType.MID, dm_env.StepType.LAST
_INFO_TYPES = (dict, Mapping, type(None))
_API = {
    "reset": "`def reset(self, *, seed=None, options=None)` returns (observation, info)",
    "step": "`step` returns (observation, reward, terminated, truncated, info)",
}


class FromGymnasium(dm_env.Environment):
    """Termination has discount 0, and truncation alone has discount 1. Reset it after either."""

    def __init__(self, environment: gymnasium.Env, seed: int, config: EnvConfig) -> None:
        self._environment, self._config = environment, config
        self._seed: int | None = seed
        self._info: Mapping[str, Any] = {}
        kinds = type(environment.unwrapped).__mro__
        self.is_minigrid = any(kind.__module__.startswith("minigrid.") for kind in kinds)
        self.render_fps = _render_fps(environment)

    @property
    def action_masks(self) -> Any:
        """The method or attribute of that name. Raises `AttributeError` if there is none."""
        return self._environment.get_wrapper_attr("action_masks")

    def reset(self) -> dm_env.TimeStep:
        try:
            outcome = self._environment.reset(seed=self._seed)
        except TypeError as error:
            if not str(error).endswith(("argument 'seed'", "argument 'options'")):
                raise
            raise self._old_api("reset", str(error)) from error
        observation, self._info = self._unpack("reset", outcome, 2)
        self._seed = None  # Later episodes continue the random stream.
        return dm_env.restart(observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        action = int(action) if isinstance(action, np.integer) else action
        outcome = self._unpack("step", self._environment.step(action), 5)
        observation, reward, terminated, truncated, self._info = outcome
        return to_timestep(observation, reward, terminated, truncated)

    def get_info(self) -> Mapping[str, Any]:
        return self._info

    def observation_spec(self) -> Tree:
        return to_observation_spec(self._environment.observation_space)

    def action_spec(self) -> Tree:
        return to_action_spec(self._environment.action_space, self._config)

    def render(self) -> Any:
        if self._environment.render_mode is None:
            self._environment.unwrapped.render_mode = "rgb_array"
        return self._environment.render()

    def close(self) -> None:
        self._environment.close()

    def _unpack(self, method: str, outcome: Any, count: int) -> tuple[Any, ...]:
        fits = isinstance(outcome, tuple) and len(outcome) == count
        if not (fits and isinstance(outcome[-1], _INFO_TYPES)):
            raise self._old_api(method, f"it gave {' '.join(repr(outcome).split()):.200}")
        return outcome

    def _old_api(self, method: str, problem: str) -> Exception:
        return unusable(
            self._config,
            f"{method} does not follow Gymnasium's API: {problem}. There, {_API[method]}",
        )


def to_timestep(observation: Tree, reward: Any, terminated: Any, truncated: Any) -> dm_env.TimeStep:
    kind = _LAST if terminated or truncated else _MID
    return dm_env.TimeStep(kind, reward, 0.0 if terminated else 1.0, observation)


def to_observation_spec(space: Any) -> Tree:
    if isinstance(space, spaces.Dict):
        return {key: to_observation_spec(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(to_observation_spec, space))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Categories(space.shape, space.dtype, *_bounds(space))
    if isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() < CODE_LIMIT:
        return specs.BoundedArray(space.shape, space.dtype, 0, space.high.max())
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return specs.Array(space.shape, space.dtype)
    return type(space).__name__  # An error, unless it is text or is left out.


def to_action_spec(space: Any, config: EnvConfig) -> Tree:
    if isinstance(space, spaces.Dict):
        return {key: to_action_spec(part, config) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(to_action_spec(part, config) for part in space)
    if isinstance(space, spaces.Discrete):
        return specs.BoundedArray((), np.int64, *_bounds(space))
    if isinstance(space, spaces.MultiDiscrete):
        return specs.BoundedArray(space.shape, space.dtype, *_bounds(space))
    if isinstance(space, spaces.MultiBinary):
        return specs.BoundedArray(space.shape, space.dtype, 0, 1)
    is_box = isinstance(space, spaces.Box)
    if is_box and np.issubdtype(space.dtype, np.integer) and space.is_bounded():
        return specs.BoundedArray(space.shape, space.dtype, space.low, space.high)
    way_out = (
        "Gymnasium's DiscretizeAction wrapper divides a Box into steps"
        if is_box
        else "Offer the useful ones as one Discrete action"
    )
    raise unusable(
        config,
        f"actions must be Discrete, MultiDiscrete or MultiBinary, but their space is {space}. "
        f"{way_out}",
    )


def _bounds(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[Any, Any]:
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return space.start, space.start + count - 1


def _render_fps(environment: gymnasium.Env) -> float | None:
    draws = type(environment.unwrapped).render is not gymnasium.Env.render
    mode, metadata = environment.render_mode, environment.metadata or {}
    offered = [mode] if mode else metadata.get("render_modes") or ["rgb_array"] * draws
    return float(metadata.get("render_fps") or 0) if "rgb_array" in offered else None
