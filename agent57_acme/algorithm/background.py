"""Subtracts the mean frame, so that networks see what moves and not the scenery.

Most of an Atari frame never changes. Left in, it makes all frames' features nearly equal, and
the first thousands of updates go on telling them apart.
"""

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.encoder import is_categorical, is_image
from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config.schema import NetworkConfig

Background = dict[str, jax.Array]  # By position among the observation's leaves.

_CONTRAST = 4.0  # What is left is sparse and faint.
_MIN_RATE = 1e-3


def initial_background(spec: Spec, config: NetworkConfig) -> Background:
    """Returns a mean frame for each byte image, if `subtract_background` is on."""
    return {
        str(index): jnp.zeros(part.shape)
        for index, part in enumerate(jax.tree.leaves(spec.observations))
        if config.subtract_background and is_image(part, config)
        if part.dtype == np.uint8 and not is_categorical(part)
    }


def update_background(
    background: Background,
    observation: Tree,  # [B, T, ...]
    updates: jax.Array,
) -> Background:
    """Averages each sequence's first frame: equally at first, then with slow forgetting."""
    rate, parts = jnp.maximum(1 / (updates + 1), _MIN_RATE), jax.tree.leaves(observation)
    return {
        index: mean + rate * (parts[int(index)][:, 0].mean(axis=0) - mean)
        for index, mean in background.items()
    }


def subtract_background(background: Background, observation: Tree) -> Tree:
    """Returns those images as floats, still in the units of bytes."""
    parts, structure = jax.tree.flatten(observation)
    for index, mean in background.items():
        parts[int(index)] = _CONTRAST * (parts[int(index)] - mean)
    return jax.tree.unflatten(structure, parts)
