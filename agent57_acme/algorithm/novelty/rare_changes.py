"""Lifelong novelty of single features: how rare is what each number of the observation just did?

An event is one feature going from one level to another, such as a cell from "locked" to "open".
The learner counts events. A step is paid for those that are rare over the whole run and have not
yet happened in its episode. Moving things about soon runs out of such events, although it makes
new states for ever.

Shapes: B environments, N transitions, F features, E slots in the table of events.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.novelty.handled import COUNT_DECAY, Handling
from agent57_acme.algorithm.novelty.levels import Features, Moments
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.inputs import averaging_rate

_MAX_SLOTS = 2**20  # Beyond this, some events of a feature share a slot.
_COMMON = 100.0  # An event that happens more than once in this many steps pays nothing.
_PAIR_WEIGHT = 10.0  # Pairs are few beside single features, but say more about progress.
_YOUNG = 1e5  # Transitions. Until so many are counted, a rare event cannot yet look rare.
_LEAST_TYPICAL = 20.0  # The surprise of one event that happens once in 500 steps.
_MAX_SURPRISE = 30.0  # In typical surprises.
_NOISY_RATES = (0.5, 0.75)  # A number that changes this often counts in full, and not at all.


class EventCounts(NamedTuple):
    counts: jax.Array  # [E]
    transitions: jax.Array  # How many were counted.
    change_rate: jax.Array  # [F]; the share of steps on which each feature changes its level.
    moments: Moments
    typical_surprise: jax.Array
    updates: jax.Array
    handling: Handling | None  # None if there are no pairs.


class EpisodeEvents(NamedTuple):
    happened: jax.Array  # [B, E] bool
    levels: jax.Array  # [B, F]; of the latest observation.


class RareChanges:
    """The layout of the table of events for one set of features, and the functions over it."""

    def __init__(self, features: Features) -> None:
        self._features, self._width = features, len(features.level_counts)
        # A pair's event is its level alone, whatever came before.
        self._stride = np.where(features.is_pair, 0, features.level_counts).astype(np.int32)
        self._kinds = features.level_counts * np.maximum(self._stride, 1)
        most = np.where(features.is_pair, self._kinds, max(_MAX_SLOTS // self._width, 4))
        self._slots = np.minimum(self._kinds, most)
        self._offsets, self._size = features.lay_out(self._slots)

    def initial_counts(self) -> EventCounts:
        return EventCounts(
            counts=jnp.zeros(self._size),
            transitions=jnp.zeros(()),
            change_rate=jnp.zeros(self._width),
            moments=self._features.initial_moments(),
            typical_surprise=jnp.zeros(()),
            updates=jnp.zeros(()),
            handling=self._features.initial_handling(),
        )

    def new_episodes(self, batch: int) -> EpisodeEvents:
        happened = jnp.zeros((batch, self._size), bool)
        return EpisodeEvents(happened, jnp.zeros((batch, self._width), jnp.int32))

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
        happened = happened.at[rows, events].max(is_new)
        older = counts._replace(transitions=jnp.maximum(counts.transitions, _YOUNG))
        surprise = self._surprise(older, events, is_new)
        return relative_surprise(surprise, counts), EpisodeEvents(happened, levels)

    def most_reward(self, counts: EventCounts, observation: Tree) -> jax.Array:
        """Turns [B, T, ...] into what each step [B, T - 1] would earn with all its events new."""
        levels = jax.vmap(self.levels, (None, 0))(counts, observation)
        events = self._events(levels[:, :-1], levels[:, 1:])
        return relative_surprise(self._surprise(counts, events, True), counts)

    def count(
        self,
        counts: EventCounts,
        before: Tree,  # [N, ...]
        after: Tree,  # [N, ...]
        action: jax.Array,  # [N]
        weight: jax.Array,  # [N]; how many times each transition counts.
    ) -> EventCounts:
        rate, surprise_rate = averaging_rate(counts.updates), averaging_rate(counts.updates, 0.01)
        moments = self._features.update_moments(counts.moments, after, rate)
        counts = counts._replace(moments=moments)
        old_levels, new_levels = self.levels(counts, before), self.levels(counts, after)
        events, share = self._events(old_levels, new_levels), weight / (weight.sum() + 1e-9)
        changed = old_levels != new_levels
        changing = share @ changed.astype(jnp.float32)
        surprise = share @ self._surprise(counts, events, True)
        return EventCounts(
            counts=(COUNT_DECAY * counts.counts).at[events].add(weight[:, None]),
            transitions=COUNT_DECAY * counts.transitions + weight.sum(),
            change_rate=counts.change_rate + rate * (changing - counts.change_rate),
            moments=moments,
            typical_surprise=counts.typical_surprise
            + surprise_rate * (surprise - counts.typical_surprise),
            updates=counts.updates + 1,
            handling=self._features.update_handling(counts.handling, changed, action, weight),
        )

    def levels(self, counts: EventCounts, observation: Tree) -> jax.Array:  # [N, ...] -> [N, F]
        return self._features.levels(counts.moments, counts.handling, observation)

    def steadiness(self, counts: EventCounts) -> jax.Array:  # [F]
        """Returns 1 for a category or a number that seldom changes, and 0 for noise."""
        low, high = _NOISY_RATES
        steadiness = jnp.clip((high - counts.change_rate) / (high - low), 0, 1)
        return jnp.where(self._features.is_category, 1, steadiness)

    def _events(self, before: jax.Array, after: jax.Array) -> jax.Array:  # [N, F], all three.
        """Returns the slot of each feature's event."""
        kind = before * self._stride + after
        if (self._slots < self._kinds).any():
            kind %= self._slots.astype(np.int32)
        return self._offsets + kind

    def _surprise(
        self,
        counts: EventCounts,
        events: jax.Array,  # [..., F]
        paid: jax.Array | bool,  # [..., F]
    ) -> jax.Array:  # [...]
        """Returns sqrt(Σ steps between two such events), which for one feature is 1 / sqrt(p)."""
        interval = counts.transitions / (counts.counts[events] + 1)
        weight = jnp.where(self._features.is_pair, _PAIR_WEIGHT, self.steadiness(counts))
        return jnp.sqrt(jnp.sum(paid * weight * jnp.maximum(interval - _COMMON, 0), axis=-1))


def relative_surprise(surprise: jax.Array, counts: EventCounts) -> jax.Array:
    """Divides by the typical surprise, which has a floor that rises while the run is young.

    Where nothing is rare, slight differences in how often noise repeats would otherwise pay well.
    """
    least = _LEAST_TYPICAL * jnp.minimum(counts.transitions / _YOUNG, 1)
    typical = jnp.maximum(counts.typical_surprise, jnp.maximum(least, 1e-6))
    return jnp.minimum(surprise / typical, _MAX_SURPRISE)
