"""Lifelong novelty of single features: how rare is what each number of the observation just did?

An event is one feature going from one level to another, such as a cell from "locked" to "open".
The learner counts events. A step is paid for those that are rare over the whole run and have not
yet happened in its episode. Moving things about soon runs out of such events, although it makes
new states for ever.

Shapes: B environments, N transitions, F features, E slots in the table of events.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import NetworkConfig
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.encoder import channels_last, is_byte_image, is_categorical
from agent57_acme.networks.inputs import (
    averaging_rate,
    bounded_floats,
    deviations,
    initial_moments,
    update_moments,
)

_LEVELS = 16  # Of a number that is not a category.
_LEVELS_PER_DEVIATION = 2
_BYTE_LEVELS = 8
_COARSE_SIDE = 21  # An image is averaged over squares, until no side is longer than this.
_MAX_SLOTS = 2**20  # Beyond this, some events of a feature share a slot.
_COMMON = 100.0  # An event that happens more than once in this many steps pays nothing.
_YOUNG = 1e5  # Transitions. Until so many are counted, a rare event cannot yet look rare.
_MAX_SURPRISE = 30.0  # In typical surprises.
_DECAY = 1 - 1e-5  # Of the counts, at each update. It keeps them within float32's precision.
_NOISY_RATES = (0.5, 0.75)  # A number that changes this often counts in full, and not at all.


class EventCounts(NamedTuple):
    counts: jax.Array  # [E]
    transitions: jax.Array  # How many were counted.
    change_rate: jax.Array  # [F]; the share of steps on which each feature changes its level.
    moments: list[jax.Array | None]  # For each part of the observation that is cut into bins.
    typical_surprise: jax.Array
    updates: jax.Array


class EpisodeEvents(NamedTuple):
    happened: jax.Array  # [B, E] bool
    levels: jax.Array  # [B, F]; of the latest observation.


class RareChanges:
    """The layout of the table of events for one observation spec, and the functions over it."""

    def __init__(self, spec: Spec, config: NetworkConfig) -> None:
        self._parts, self._config = jax.tree.leaves(spec.observations), config
        shown = jax.eval_shape(self._coarse, spec.blank_observation(1))
        parts = [(part, each.shape[1:]) for part, each in zip(self._parts, shown, strict=True)]
        self.level_counts = np.concatenate([_level_counts(*each) for each in parts])
        self._is_category = np.concatenate(
            [np.full(math.prod(shape), is_categorical(part)) for part, shape in parts]
        )
        self._slots = np.minimum(self.level_counts**2, max(_MAX_SLOTS // len(self.level_counts), 4))
        self._offsets = np.cumsum(self._slots) - self._slots

    def initial_counts(self) -> EventCounts:
        return EventCounts(
            counts=jnp.zeros(self._slots.sum()),
            transitions=jnp.zeros(()),
            change_rate=jnp.zeros(len(self.level_counts)),
            moments=[initial_moments(p.shape) if _is_binned(p) else None for p in self._parts],
            typical_surprise=jnp.zeros(()),
            updates=jnp.zeros(()),
        )

    def new_episodes(self, batch: int) -> EpisodeEvents:
        happened = jnp.zeros((batch, self._slots.sum()), bool)
        return EpisodeEvents(happened, jnp.zeros((batch, len(self.level_counts)), jnp.int32))

    def reward(
        self,
        counts: EventCounts,
        episode: EpisodeEvents,
        observation: Tree,  # [B, ...]
        first: jax.Array,  # [B]
    ) -> tuple[jax.Array, EpisodeEvents]:  # [B]
        """Returns the surprise of the events that are new in the episode, over the typical one.

        A young run is overpaid, because the learner can later cut a reward but cannot raise it.
        """
        levels = self.levels(counts, observation)
        events = self._events(jnp.where(first[:, None], levels, episode.levels), levels)
        rows = jnp.arange(len(first))[:, None]
        happened = episode.happened & ~first[:, None]
        is_new = ~happened[rows, events]
        happened = happened.at[rows, events].max(is_new, unique_indices=True)
        older = counts._replace(transitions=jnp.maximum(counts.transitions, _YOUNG))
        return self._relative_surprise(older, events, is_new), EpisodeEvents(happened, levels)

    def most_reward(self, counts: EventCounts, observation: Tree) -> jax.Array:
        """Turns [B, T, ...] into what each step [B, T - 1] would earn with all its events new."""
        levels = jax.vmap(self.levels, (None, 0))(counts, observation)
        events = self._events(levels[:, :-1], levels[:, 1:])
        return self._relative_surprise(counts, events, True)

    def count(
        self,
        counts: EventCounts,
        before: Tree,  # [N, ...]
        after: Tree,  # [N, ...]
        weight: jax.Array,  # [N]; how many times each transition counts.
    ) -> EventCounts:
        rate, surprise_rate = averaging_rate(counts.updates), averaging_rate(counts.updates, 0.01)
        moments = [
            None if old is None else update_moments(old, bounded_floats(part)[None], rate)
            for old, part in zip(counts.moments, jax.tree.leaves(after), strict=True)
        ]
        counts = counts._replace(moments=moments)
        old_levels, new_levels = self.levels(counts, before), self.levels(counts, after)
        events, share = self._events(old_levels, new_levels), weight / (weight.sum() + 1e-9)
        changing = share @ (old_levels != new_levels).astype(jnp.float32)
        surprise = share @ self._surprise(counts, events, True)
        return EventCounts(
            counts=(_DECAY * counts.counts).at[events].add(weight[:, None]),
            transitions=_DECAY * counts.transitions + weight.sum(),
            change_rate=counts.change_rate + rate * (changing - counts.change_rate),
            moments=moments,
            typical_surprise=counts.typical_surprise
            + surprise_rate * (surprise - counts.typical_surprise),
            updates=counts.updates + 1,
        )

    def levels(self, counts: EventCounts, observation: Tree) -> jax.Array:  # [N, ...] -> [N, F]
        parts = zip(self._coarse(observation), self._parts, counts.moments, strict=True)
        levels = [_to_levels(*each).reshape(len(each[0]), -1) for each in parts]
        return jnp.concatenate(levels, axis=1)

    def steadiness(self, counts: EventCounts) -> jax.Array:  # [F]
        """Returns 1 for a category or a number that seldom changes, and 0 for noise."""
        low, high = _NOISY_RATES
        steadiness = jnp.clip((high - counts.change_rate) / (high - low), 0, 1)
        return jnp.where(self._is_category, 1, steadiness)

    def _coarse(self, observation: Tree) -> list[jax.Array]:
        """Returns the parts of `observation` [N, ...], with its byte images made small."""
        return [
            shrink(channels_last(part, spec)) if is_byte_image(spec, self._config) else part
            for part, spec in zip(jax.tree.leaves(observation), self._parts, strict=True)
        ]

    def _events(self, before: jax.Array, after: jax.Array) -> jax.Array:  # [N, F], all three.
        """Returns the slot of each feature's event."""
        pair = before * self.level_counts.astype(np.int32) + after
        if (self._slots < self.level_counts**2).any():
            pair %= self._slots.astype(np.int32)
        return self._offsets.astype(np.int32) + pair

    def _relative_surprise(
        self, counts: EventCounts, events: jax.Array, paid: jax.Array | bool
    ) -> jax.Array:
        typical = jnp.maximum(counts.typical_surprise, 1e-6)
        return jnp.minimum(self._surprise(counts, events, paid) / typical, _MAX_SURPRISE)

    def _surprise(
        self,
        counts: EventCounts,
        events: jax.Array,  # [..., F]
        paid: jax.Array | bool,  # [..., F]
    ) -> jax.Array:  # [...]
        """Returns sqrt(Σ steps between two such events), which for one feature is 1 / sqrt(p)."""
        interval = counts.transitions / (counts.counts[events] + 1)
        weight = self.steadiness(counts)
        return jnp.sqrt(jnp.sum(paid * weight * jnp.maximum(interval - _COMMON, 0), axis=-1))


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
        count = np.int64({"uint8": _BYTE_LEVELS, "bool": 2}.get(spec.dtype.name, _LEVELS))
    return np.broadcast_to(count, shape).ravel()


def _to_levels(part: jax.Array, spec: specs.Array, moments: jax.Array | None) -> jax.Array:
    if moments is not None:
        bins = jnp.round(_LEVELS_PER_DEVIATION * deviations(moments, bounded_floats(part)))
        return jnp.clip(bins + _LEVELS // 2, 0, _LEVELS - 1).astype(jnp.int32)
    if is_categorical(spec):
        return part.astype(jnp.int32) - np.asarray(spec.minimum, np.int32)
    return part.astype(jnp.int32) // (256 // _BYTE_LEVELS if spec.dtype == np.uint8 else 1)
