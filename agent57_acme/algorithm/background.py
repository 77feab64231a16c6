"""Subtracts the mean frame, so that networks see what moves and not the scenery.

Most of an Atari frame never changes. Left in, it makes all frames' features nearly equal, and
the first thousands of updates go on telling them apart.
"""

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.encoder import is_byte_image
from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config.schema import NetworkConfig

# Mean frames, by their leaf's position, and the moments of `standardising`.
InputStatistics = dict[str, jax.Array]

_CONTRAST = 4.0  # What is left is sparse and faint.
_MIN_RATE = 1e-3


def initial_background(spec: Spec, config: NetworkConfig) -> InputStatistics:
    """Returns a mean frame for each byte image, if `subtract_background` is on."""
    return {
        str(index): jnp.zeros(part.shape)
        for index, part in enumerate(jax.tree.leaves(spec.observations))
        if config.subtract_background and is_byte_image(part, config)
    }


def update_background(
    background: InputStatistics,
    observation: Tree,  # [B, T, ...]
    updates: jax.Array,
) -> InputStatistics:
    """Averages each sequence's first frame."""
    rate, parts = averaging_rate(updates), jax.tree.leaves(observation)
    return background | {
        str(index): mean + rate * (parts[index][:, 0].mean(axis=0) - mean)
        for index, mean in _frames(background).items()
    }


def averaging_rate(updates: jax.Array) -> jax.Array:
    """Weighs batches equally at first, and then forgets slowly."""
    return jnp.maximum(1 / (updates + 1), _MIN_RATE)


def subtract_background(background: InputStatistics, observation: Tree) -> Tree:
    """Returns those images as floats, still in the units of bytes."""
    parts, structure = jax.tree.flatten(observation)
    for index, mean in _frames(background).items():
        parts[index] = _CONTRAST * (parts[index] - mean)
    return jax.tree.unflatten(structure, parts)


def _frames(background: InputStatistics) -> dict[int, jax.Array]:
    return {int(key): mean for key, mean in background.items() if key.isdigit()}
