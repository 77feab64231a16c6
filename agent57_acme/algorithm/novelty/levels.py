"""Cuts an observation into features with a few levels each, so that they can be counted.

A category is its own level, a byte image is made small and coarse, and any other number is put in
a bin. Every two of the categories that the agent handles form one more feature, a pair.

Shapes: N observations, F features.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from agent57_acme.algorithm.novelty.handled import (
    PAIR_LEVELS,
    Handling,
    initial_handling,
    pair_levels,
    update_handling,
)
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.encoder import channels_last, is_byte_image, is_categorical
from agent57_acme.networks.inputs import bounded_floats, deviations, initial_moments, update_moments

_BINS = 16
_BINS_PER_DEVIATION = 2
_BYTE_LEVELS = 8
_COARSE_SIDE = 21  # An image is averaged over squares, until no side is longer than this.

Moments = list[jax.Array | None]  # For each part of the observation that is cut into bins.


class Features:
    """The features of one observation spec. Single numbers come first, and then the pairs."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self._parts, self._network = jax.tree.leaves(spec.observations), config.network
        self._action_count = spec.action_count
        shapes = [x.shape[1:] for x in jax.eval_shape(self._coarse, spec.blank_observation(1))]
        singles = np.concatenate(list(map(_level_counts, self._parts, shapes)))
        sizes = list(map(math.prod, shapes))
        self._is_category = np.repeat(list(map(is_categorical, self._parts)), sizes)
        self._handled = min(config.intrinsic.handled_features, int(self._is_category.sum()))
        pairs = math.comb(self._handled, 2)
        self.level_counts = np.concatenate([singles, np.full(pairs, PAIR_LEVELS)])  # [F]
        self.is_pair = np.arange(len(self.level_counts)) >= len(singles)  # [F]
        self.is_category = np.concatenate([self._is_category, np.ones(pairs, bool)])  # [F]

    def lay_out(self, sizes: np.ndarray) -> tuple[np.ndarray, int]:  # [F] -> [F]
        """Returns where each feature begins in a table, and its size. Pairs share their rows."""
        own = np.where(self.is_pair, 0, sizes)
        starts = np.cumsum(own) - own
        return starts.astype(np.int32), int(starts[-1] + sizes[-1])

    def initial_handling(self) -> Handling | None:
        if not self.is_pair.any():
            return None
        return initial_handling(self._action_count, self._is_category, self._handled)

    def update_handling(
        self,
        handling: Handling | None,
        changed: jax.Array,  # [N, F] bool
        action: jax.Array,  # [N]
        weight: jax.Array,  # [N]
    ) -> Handling | None:
        singles = changed[:, : len(self._is_category)]
        return handling and update_handling(handling, singles, action, weight, self._is_category)

    def initial_moments(self) -> Moments:
        return [initial_moments(part.shape) if _is_binned(part) else None for part in self._parts]

    def update_moments(self, moments: Moments, observation: Tree, rate: jax.Array) -> Moments:
        return [
            None if old is None else update_moments(old, bounded_floats(part)[None], rate)
            for old, part in zip(moments, jax.tree.leaves(observation), strict=True)
        ]

    def levels(self, moments: Moments, handling: Handling | None, observation: Tree) -> jax.Array:
        """Turns [N, ...] into [N, F]."""
        parts = zip(self._coarse(observation), self._parts, moments, strict=True)
        singles = jnp.hstack([_to_levels(*each).reshape(len(each[0]), -1) for each in parts])
        if handling is None:
            return singles
        starts = jnp.asarray(self.lay_out(self.level_counts)[0])[handling.handled]
        return jnp.hstack([singles, pair_levels(starts + singles[:, handling.handled])])

    def _coarse(self, observation: Tree) -> list[jax.Array]:
        """Returns the parts of `observation` [N, ...], with its byte images made small."""
        return [
            shrink(channels_last(part, spec)) if is_byte_image(spec, self._network) else part
            for part, spec in zip(jax.tree.leaves(observation), self._parts, strict=True)
        ]


def shrink(images: jax.Array) -> jax.Array:  # [N, H, W, C] -> [N, H', W', C]
    """Returns the means of squares of pixels. A remainder at the edge is dropped."""
    height, width = images.shape[1:3]
    side = min(math.ceil(max(height, width) / _COARSE_SIDE), height, width)
    square = (1, side, side, 1)
    sums = jax.lax.reduce_window(images.astype(jnp.int32), 0, jax.lax.add, square, square, "VALID")
    return sums // side**2


def _is_binned(spec: specs.Array) -> bool:
    """Whether its levels depend on running moments, as those of floats and plain integers do."""
    return not is_categorical(spec) and spec.dtype not in (np.uint8, np.bool_)


def _level_counts(spec: specs.Array, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the number of levels of each feature of a part."""
    if is_categorical(spec):
        count = np.asarray(spec.maximum, np.int64) - spec.minimum + 1
    else:
        count = np.int64({"uint8": _BYTE_LEVELS, "bool": 2}.get(spec.dtype.name, _BINS))
    return np.broadcast_to(count, shape).ravel()


def _to_levels(part: jax.Array, spec: specs.Array, moments: jax.Array | None) -> jax.Array:
    if moments is not None:
        bins = jnp.round(_BINS_PER_DEVIATION * deviations(moments, bounded_floats(part)))
        return jnp.clip(bins + _BINS // 2, 0, _BINS - 1).astype(jnp.int32)
    if is_categorical(spec):
        return part.astype(jnp.int32) - np.asarray(spec.minimum, np.int32)
    return part.astype(jnp.int32) // (256 // _BYTE_LEVELS if spec.dtype == np.uint8 else 1)
