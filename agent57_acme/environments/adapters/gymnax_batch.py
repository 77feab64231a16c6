"""A gymnax environment, stepped as one batch by one compiled function on JAX's device."""

import functools
from typing import Any

import dm_env
import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.python_batch import numbers_in
from agent57_acme.environments.reader import TimestepReader
from agent57_acme.environments.spec import make_spec, unusable
from agent57_acme.environments.steps import Tree

_FIRST, _MID, _LAST = (int(kind) for kind in dm_env.StepType)
_NO_TIME_LIMIT = np.iinfo(np.int32).max


def is_gymnax(made: Any) -> bool:
    """Takes an environment, or the pair with its parameters that `gymnax.make` returns."""
    environment = made[0] if isinstance(made, tuple) and len(made) == 2 else made
    return hasattr(type(environment), "step_env")  # A wrapper lacks it, and would be bypassed.


class GymnaxBatch:
    render_fps = None

    def __init__(self, config: EnvConfig, made: Any, size: int, seed: int) -> None:
        environment, params = made if isinstance(made, tuple) else (made, made.default_params)
        actions = environment.action_space(params)
        if not hasattr(actions, "n"):
            kind = type(actions).__name__
            raise unusable(
                config,
                f"actions must be Discrete, but their space is {kind}. Write a subclass that "
                "offers a few of them as Discrete, and give it as module:function",
            )
        self._keys = jax.vmap(jax.random.PRNGKey)(np.arange(seed, seed + size, dtype=np.uint32))
        # Some of gymnax's spaces differ from what the environment gives, so this goes by a reset.
        example, state = jax.eval_shape(lambda k: environment.reset_env(k, params), self._keys[0])
        observations = jax.tree.map(lambda part: specs.Array(part.shape, part.dtype), example)
        if count := getattr(environment.observation_space(params), "n", None):
            observations = specs.DiscreteArray(int(count))
        self.spec = make_spec(observations, specs.DiscreteArray(int(actions.n)), config)
        self.size, self._reader = size, TimestepReader(self.spec, config)
        self.notes: list[str] = []
        self._advance = jax.jit(jax.vmap(functools.partial(_advance, environment, params)))
        self._states = jax.tree.map(lambda part: np.zeros((size, *part.shape), part.dtype), state)
        self._ended = np.ones(size, bool)

    def reset(self) -> dm_env.TimeStep:
        self._ended = np.ones(self.size, bool)
        self.send(np.zeros(self.size, np.int32))
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        self._keys, self._states, self._outcome = self._advance(
            self._keys, self._states, self._ended, actions.astype(np.int32)
        )

    def receive(self) -> dm_env.TimeStep:
        timestep, self._infos = jax.device_get(self._outcome)
        self._ended = timestep.step_type == _LAST
        return self._reader.read_stacked(timestep)

    def info(self, index: int) -> dict[str, float]:
        return dict(numbers_in(jax.tree.map(lambda values: values[index], self._infos)))

    def render(self) -> None:
        """gymnax draws Matplotlib figures, not images."""

    def close(self) -> None:
        pass


def _advance(
    environment: Any, params: Any, key: jax.Array, state: Tree, ended: jax.Array, action: jax.Array
) -> tuple[jax.Array, Tree, tuple[dm_env.TimeStep, Tree]]:
    """Steps or resets one environment. gymnax's own `step` would lose the last observation."""
    key, step_key, reset_key = jax.random.split(key, 3)
    observation, state, reward, done, info = environment.step_env(step_key, state, action, params)
    if hasattr(environment, "is_truncated"):  # From gymnax 1.0, `step_env` has no time limit.
        terminated, done = done, done | environment.is_truncated(state, params)
    else:
        terminated = done & ~_is_only_out_of_time(environment, params, state)
    observation, state = jax.tree.map(
        lambda new, old: jnp.where(ended, new, old),
        environment.reset_env(reset_key, params),
        (observation, state),
    )
    timestep = dm_env.TimeStep(
        step_type=jnp.where(ended, _FIRST, jnp.where(done, _LAST, _MID)).reshape(()),
        reward=jnp.where(ended, 0.0, reward).astype(jnp.float32).reshape(()),
        discount=(ended | ~terminated).astype(jnp.float32).reshape(()),
        observation=observation,
    )
    return key, state, (timestep, {name: info[name] for name in info if name != "discount"})


def _is_only_out_of_time(environment: Any, params: Any, state: Tree) -> jax.Array:
    """gymnax 0.0 has one flag for both ends of an episode, so this asks again with no limit."""
    try:
        unlimited = params.replace(max_steps_in_episode=_NO_TIME_LIMIT)
        over_anyway = environment.is_terminal(state, unlimited)
        return jnp.logical_and(environment.is_terminal(state, params), jnp.logical_not(over_anyway))
    except (AttributeError, NotImplementedError, TypeError):  # It has no such limit.
        return jnp.array(False)
