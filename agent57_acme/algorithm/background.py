"""Running statistics of observations, which networks then see against that background.

Most of an Atari frame never changes. Left in, it makes all frames' features nearly equal, and
the first thousands of updates go on telling them apart. In a vector of floats, likewise, numbers
in small units are drowned by those in large ones.
"""

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.encoder import is_categorical, is_image
from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config.schema import NetworkConfig

Background = dict[str, jax.Array]  # Means by position among the leaves, and some variances.

_CONTRAST = 4.0  # What is left of a frame is sparse and faint.
_MIN_RATE = 1e-3
_VARIANCE = "_variance"
_MIN_VARIANCE = 1e-8
_MAX_DEVIATIONS = 5.0


def initial_background(spec: Spec, config: NetworkConfig) -> Background:
    """Follows `subtract_background` for byte images, and `standardise_floats` for floats."""
    background = {}
    for index, part in enumerate(jax.tree.leaves(spec.observations)):
        frame = is_image(part, config) and part.dtype == np.uint8 and not is_categorical(part)
        if frame and config.subtract_background:
            background[str(index)] = jnp.zeros(part.shape)
        if part.dtype.kind == "f" and config.standardise_floats:
            background[str(index)] = jnp.zeros(part.shape)
            background[f"{index}{_VARIANCE}"] = jnp.ones(part.shape)
    return background


def update_background(
    background: Background,
    observation: Tree,  # [B, T, ...]
    updates: jax.Array,
) -> Background:
    """Averages equally at first, then with slow forgetting. Of frames, each sequence's first."""
    rate, background = jnp.maximum(1 / (updates + 1), _MIN_RATE), dict(background)

    def follow(key: str, value: jax.Array) -> None:
        background[key] = background[key] + rate * (value - background[key])

    for index, part in enumerate(jax.tree.leaves(observation)):
        if f"{index}{_VARIANCE}" in background:
            part = part.astype(jnp.float32)
            follow(str(index), part.mean(axis=(0, 1)))
            follow(f"{index}{_VARIANCE}", jnp.mean((part - background[str(index)]) ** 2, (0, 1)))
        elif str(index) in background:
            follow(str(index), part[:, 0].mean(axis=0))
    return background


def subtract_background(background: Background, observation: Tree) -> Tree:
    """Returns floats in standard deviations, and byte images as floats in the units of bytes."""
    parts, structure = jax.tree.flatten(observation)
    for index, part in enumerate(parts):
        if f"{index}{_VARIANCE}" in background:
            spread = jnp.sqrt(background[f"{index}{_VARIANCE}"] + _MIN_VARIANCE)
            deviations = (part - background[str(index)]) / spread
            parts[index] = jnp.clip(deviations, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        elif str(index) in background:
            parts[index] = _CONTRAST * (part - background[str(index)])
    return jax.tree.unflatten(structure, parts)
