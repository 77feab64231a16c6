"""Lifelong counts of each action beside each level of each feature.

An action cannot have been taken in a state more often than beside any one of its features. The
smallest of those counts is therefore a bound, and 0 means that the action is untried there.

Shapes: N transitions, F features, A actions, R rows in the table.
"""

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.novelty.levels import Features

_MAX_ENTRIES = 2**20  # Beyond this, some levels of a feature share a row.


class ActionCounts:
    """The layout of the table [R, A], for one set of features."""

    def __init__(self, features: Features, action_count: int) -> None:
        entries = np.where(features.is_pair, _MAX_ENTRIES, _MAX_ENTRIES // len(features.is_pair))
        most_rows = np.maximum(entries // action_count, 2)
        self._rows = np.minimum(features.level_counts, most_rows).astype(np.int32)
        self._offsets, self._size = features.lay_out(self._rows)
        self._action_count = action_count

    def initial_table(self) -> jax.Array:  # [R, A]
        return jnp.zeros((self._size, self._action_count))

    def add(
        self,
        table: jax.Array,
        levels: jax.Array,  # [N, F]
        action: jax.Array,  # [N]
        weight: jax.Array,  # [N]; how many times each transition counts.
    ) -> jax.Array:
        return table.at[self._row(levels), action[:, None]].add(weight[:, None])

    def optimism(
        self,
        table: jax.Array,
        levels: jax.Array,  # [N, F]
        is_noise: jax.Array,  # [F]
    ) -> jax.Array:  # [N, A]
        """Returns 1 / sqrt(1 + the bound on the times that each action was taken here)."""
        counts = jnp.where(is_noise[:, None], jnp.inf, table[self._row(levels)])
        return jax.lax.rsqrt(1 + counts.min(axis=1))

    def _row(self, levels: jax.Array) -> jax.Array:
        return self._offsets + levels % self._rows
