"""Gymnasium vector environments, in any autoreset mode, as a group with dm_env's semantics.

Here a first step takes a turn of its own, as in Gymnasium's next-step mode. The other two modes
have no such turn, and one environment cannot wait while its neighbours step. So an environment
whose episode has ended spends that turn on a step that is thrown away, and is then reset alone.
"""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, utils

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.from_gymnasium import (
    to_action_spec,
    to_observation_spec,
    to_timestep,
)
from agent57_acme.environments.adapters.group import AnyLegalAction, mask_in
from agent57_acme.environments.spec import unusable


class VectorGroup:
    """The first `size` environments of `vectors`. Any others are stepped too, and ignored."""

    is_minigrid = False

    def __init__(
        self, vectors: Sequence[VectorEnv], size: int, seed: int, config: EnvConfig
    ) -> None:
        first, self._size = vectors[0], size
        self.width = first.num_envs
        self._vectors = [_Vector(v, seed + n * self.width, config) for n, v in enumerate(vectors)]
        self.observation_spec = to_observation_spec(first.single_observation_space)
        self.action_spec = to_action_spec(first.single_action_space, config)
        fps = float(first.metadata.get("render_fps") or 0)
        self.render_fps = fps if first.render_mode == "rgb_array" else None

    def reset(self) -> list[dm_env.TimeStep]:
        return [step for vector in self._vectors for step in vector.reset()][: self._size]

    def step(
        self, actions: Sequence[Any], ended: Sequence[bool], any_legal_action: AnyLegalAction
    ) -> list[dm_env.TimeStep]:
        steps = []
        for number, vector in enumerate(self._vectors):
            steps += vector.step(actions[number * self.width :][: self.width], any_legal_action)
        return steps[: self._size]

    def info(self, index: int) -> Mapping[Any, Any]:
        return self._vectors[index // self.width].infos[index % self.width]

    def mask(self, index: int) -> Any:
        return self._vectors[index // self.width].masks[index % self.width]

    def render(self) -> Any:
        return self._vectors[0].environment.render()[0]

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for vector in self._vectors:
                stack.callback(vector.environment.close)


class _Vector:
    """One vector environment, with the latest step of each of its members."""

    def __init__(self, environment: VectorEnv, seed: int, config: EnvConfig) -> None:
        self.environment: Any = environment
        self._seed: int | None = seed
        self._config, inner = config, self.environment.unwrapped
        # Vector environments of one class share their metadata, so the attribute comes first.
        declared = environment.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(inner, "autoreset_mode", declared))
        self._ask_masks = getattr(environment, "action_masks", getattr(inner, "action_masks", None))
        if hasattr(inner, "call") and all(inner.call("has_wrapper_attr", "action_masks")):
            self._ask_masks = lambda: inner.call("action_masks")
        self._everyone = np.ones(environment.num_envs, bool)
        self._steps: list[Any] = [None] * environment.num_envs
        self.infos: list[Any] = [None] * environment.num_envs
        self.masks: list[Any] = [None] * environment.num_envs
        if self._mode != AutoresetMode.NEXT_STEP and environment.num_envs > 1:
            self._check_partial_reset()

    def reset(self) -> list[dm_env.TimeStep]:
        self._begin(self._everyone, *self.environment.reset(seed=self._seed))
        self._seed = None  # Later episodes continue the random stream.
        return list(self._steps)

    def step(
        self, actions: Sequence[Any], any_legal_action: AnyLegalAction
    ) -> list[dm_env.TimeStep]:
        """Members beyond `actions` take any legal action."""
        ended = np.array([step.last() for step in self._steps])
        resetting = self._mode != AutoresetMode.NEXT_STEP and ended.any()
        if resetting:
            self._reset_only(ended)
        chosen = [
            actions[n]
            if n < len(actions) and not ended[n]
            else any_legal_action(step.observation, self.masks[n])
            for n, step in enumerate(self._steps)
        ]
        space = self.environment.single_action_space
        empty: Any = utils.create_empty_array(space, len(chosen))
        batched = utils.concatenate(space, chosen, empty)
        observations, rewards, terminated, truncated, info = self.environment.step(batched)
        self._begin(self._everyone, observations, info)
        for n in np.flatnonzero(~ended):
            observation = self._steps[n].observation
            if self._mode == AutoresetMode.SAME_STEP and (terminated[n] or truncated[n]):
                observation = self.infos[n]["final_obs"]
                self.infos[n] = self.infos[n].get("final_info", {})
                self.masks[n] = mask_in(self.infos[n])
            self._steps[n] = to_timestep(observation, rewards[n], terminated[n], truncated[n])
        if resetting:
            self._reset_only(ended)
        return list(self._steps)

    def _reset_only(self, members: np.ndarray) -> None:
        self._begin(members, *self.environment.reset(options={"reset_mask": members}))

    def _begin(self, members: np.ndarray, observations: Any, info: Mapping[Any, Any]) -> None:
        """Records what `members` show as first steps."""
        rows, masks = self._rows(observations), self._ask_masks() if self._ask_masks else None
        for n in np.flatnonzero(members):
            self._steps[n], self.infos[n] = dm_env.restart(rows[n]), _member_info(info, n)
            self.masks[n] = mask_in(self.infos[n]) if masks is None else copy.copy(masks[n])

    def _rows(self, observations: Any) -> list[Any]:
        """Copies each member's observation, since the environment may reuse its arrays."""
        return list(utils.iterate(self.environment.observation_space, copy.deepcopy(observations)))

    def _check_partial_reset(self) -> None:
        """An environment that ignored `reset_mask` would restart other episodes in silence."""
        environment, only_first = self.environment, np.arange(self.environment.num_envs) == 0
        before = self._rows(environment.reset(seed=self._seed)[0])
        try:
            after = self._rows(environment.reset(options={"reset_mask": only_first})[0])
            np.testing.assert_equal(before[1:], after[1:])
        except Exception as error:
            raise unusable(
                self._config,
                f"in autoreset mode {self._mode.value}, a vector environment must be able to "
                "reset some members alone, through options['reset_mask']. Use mode NextStep",
            ) from error


def _member_info(info: Mapping[Any, Any], member: int) -> dict[Any, Any]:
    """Gymnasium holds an array for each key, and under `_key` the members that have given it."""
    return {
        key: _member_info(values, member) if isinstance(values, Mapping) else values[member]
        for key, values in info.items()
        if isinstance(values, Mapping | list | tuple) or np.ndim(values)
        if not str(key).startswith("_") and (f"_{key}" not in info or info[f"_{key}"][member])
    }
