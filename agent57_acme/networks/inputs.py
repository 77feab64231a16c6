"""Normalises observations with running statistics, which the learner ships with its weights.

Byte images lose their mean frame. Most of an Atari frame never changes, and if that is left in,
the first thousands of updates go on telling nearly equal frames apart.

Other parts are shown in standard deviations from their mean. Otherwise numbers in small units are
drowned by those in large ones, and the few categories that tell states apart by the many that
never change.
"""

import jax
import jax.numpy as jnp
from dm_env import specs

from agent57_acme.config.schema import NetworkConfig
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.encoder import (
    is_byte_image,
    is_categorical,
    is_category_grid,
    is_pixel_grid,
    one_hot,
)

# A part's mean frame is under its index, such as "0", and its moments are under "moments_0".
InputStatistics = dict[str, jax.Array]

_CONTRAST = 4.0  # A frame less its mean is sparse and faint, so it is amplified.
_MIN_RATE = 1e-3
_MIN_VARIANCE = 1e-8
_MAX_DEVIATIONS = 5.0
_MAX_SIZE = 1e15  # Squares stay within float32.


def initial_statistics(spec: Spec, config: NetworkConfig) -> InputStatistics:
    """Returns statistics for the parts that `config` normalises."""
    statistics, blanks = {}, jax.tree.leaves(spec.blank_observation())
    standardising = config.standardise_inputs and not config.torso
    for index, part in enumerate(jax.tree.leaves(spec.observations)):
        if is_byte_image(part, config):
            if config.subtract_background:
                statistics[str(index)] = jnp.zeros(part.shape)
        elif standardising and not is_category_grid(part, config):
            shape = _as_floats(blanks[index], part).shape
            if is_pixel_grid(part, config):  # Pixels share a layer, so they share moments too.
                shape = shape[-1:]
            statistics[_moments_key(index)] = initial_moments(shape)
    return statistics


def update_statistics(
    spec: Spec,
    statistics: InputStatistics,
    observation: Tree,  # [B, T, ...]
    updates: jax.Array,
) -> InputStatistics:
    """Moves the statistics towards a batch's. Mean frames use each sequence's first step only."""
    rate, parts = averaging_rate(updates), jax.tree.leaves(observation)
    updated = dict(statistics)
    for index, mean in _mean_frames(statistics).items():
        updated[str(index)] = mean + rate * (parts[index][:, 0].mean(axis=0) - mean)
    for index, numbers in _standardised_parts(spec, statistics, observation).items():
        key = _moments_key(index)
        updated[key] = update_moments(statistics[key], numbers, rate)
    return updated


def subtract_background(statistics: InputStatistics, observation: Tree) -> Tree:
    """Returns `observation` with its byte images as floats, still in the units of bytes."""
    parts, structure = jax.tree.flatten(observation)
    for index, mean in _mean_frames(statistics).items():
        parts[index] = _CONTRAST * (parts[index] - mean)
    return jax.tree.unflatten(structure, parts)


def standardise(spec: Spec, statistics: InputStatistics, observation: Tree) -> Tree:
    """Returns `observation` in deviations. Categories are made one-hot first."""
    parts, structure = jax.tree.flatten(observation)
    for index, numbers in _standardised_parts(spec, statistics, observation).items():
        parts[index] = deviations(statistics[_moments_key(index)], numbers)
    return jax.tree.unflatten(structure, parts)


def averaging_rate(updates: jax.Array, floor: float = _MIN_RATE) -> jax.Array:
    """Weighs batches equally at first, and then forgets slowly."""
    return jnp.maximum(1 / (updates + 1), floor)


def initial_moments(shape: tuple[int, ...]) -> jax.Array:  # [2, ...]; a mean and a variance.
    return jnp.stack([jnp.zeros(shape), jnp.ones(shape)])


def update_moments(
    moments: jax.Array,  # [2, ...]
    numbers: jax.Array,  # [B, T, ...]
    rate: jax.Array,
) -> jax.Array:  # [2, ...]
    mean, variance = moments
    leading = tuple(range(numbers.ndim - mean.ndim))
    mean += rate * (numbers.mean(axis=leading) - mean)
    variance += rate * (jnp.mean((numbers - mean) ** 2, axis=leading) - variance)
    return jnp.stack([mean, variance])


def deviations(moments: jax.Array, numbers: jax.Array) -> jax.Array:
    """Returns (x - mean) / std, clipped at ±5."""
    mean, variance = moments
    unclipped = (numbers - mean) * jax.lax.rsqrt(variance + _MIN_VARIANCE)
    return jnp.clip(unclipped, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def bounded_floats(part: jax.Array) -> jax.Array:
    return jnp.clip(jnp.asarray(part, jnp.float32), -_MAX_SIZE, _MAX_SIZE)


def _mean_frames(statistics: InputStatistics) -> dict[int, jax.Array]:
    return {int(key): mean for key, mean in statistics.items() if key.isdigit()}


def _standardised_parts(
    spec: Spec, statistics: InputStatistics, observation: Tree
) -> dict[int, jax.Array]:
    pairs = enumerate(zip(*map(jax.tree.leaves, (observation, spec.observations)), strict=True))
    return {index: _as_floats(*pair) for index, pair in pairs if _moments_key(index) in statistics}


def _as_floats(part: jax.Array, spec: specs.Array) -> jax.Array:
    return bounded_floats(one_hot(part, spec) if is_categorical(spec) else part)


def _moments_key(index: int) -> str:
    return f"moments_{index}"
