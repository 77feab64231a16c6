"""Shows the encoder all but byte images in standard deviations from their mean.

Otherwise numbers in small units are drowned by those in large ones, and the few categories that
tell states apart by the many that never change.
"""

import jax
import jax.numpy as jnp
from dm_env import specs

from agent57_acme.algorithm.background import InputStatistics, averaging_rate
from agent57_acme.algorithm.encoder import is_byte_image, is_categorical, one_hot
from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config.schema import NetworkConfig

_MIN_VARIANCE = 1e-8
_MAX_DEVIATIONS = 5.0
_MAX_SIZE = 1e15  # Squares stay within float32.


def initial_moments(spec: Spec, config: NetworkConfig) -> InputStatistics:
    """Returns a mean and a variance, stacked, for each part. A plug-in torso gets none."""
    if not config.standardise_inputs or config.torso:
        return {}
    blank = jax.tree.leaves(spec.blank_observation())
    return {
        _key(index): jnp.stack([numbers := 0 * _as_floats(blank[index], part), numbers + 1])
        for index, part in enumerate(jax.tree.leaves(spec.observations))
        if not is_byte_image(part, config)
    }


def update_moments(
    spec: Spec,
    background: InputStatistics,
    observation: Tree,  # [B, T, ...]
    updates: jax.Array,
) -> InputStatistics:
    rate, background = averaging_rate(updates), dict(background)
    for index, numbers in _tracked(spec, background, observation).items():
        mean, variance = background[_key(index)]
        mean += rate * (numbers.mean(axis=(0, 1)) - mean)
        variance += rate * (jnp.mean((numbers - mean) ** 2, axis=(0, 1)) - variance)
        background[_key(index)] = jnp.stack([mean, variance])
    return background


def standardise(spec: Spec, background: InputStatistics, observation: Tree) -> Tree:
    """Returns `observation` with its categories already one-hot."""
    parts, structure = jax.tree.flatten(observation)
    for index, numbers in _tracked(spec, background, observation).items():
        mean, variance = background[_key(index)]
        deviations = (numbers - mean) * jax.lax.rsqrt(variance + _MIN_VARIANCE)
        parts[index] = jnp.clip(deviations, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    return jax.tree.unflatten(structure, parts)


def _tracked(spec: Spec, background: InputStatistics, observation: Tree) -> dict[int, jax.Array]:
    pairs = enumerate(zip(*map(jax.tree.leaves, (observation, spec.observations)), strict=True))
    return {index: _as_floats(*pair) for index, pair in pairs if _key(index) in background}


def _as_floats(part: jax.Array, spec: specs.Array) -> jax.Array:
    numbers = jnp.asarray(one_hot(part, spec) if is_categorical(spec) else part, jnp.float32)
    return jnp.clip(numbers, -_MAX_SIZE, _MAX_SIZE)


def _key(index: int) -> str:
    return f"moments_{index}"
