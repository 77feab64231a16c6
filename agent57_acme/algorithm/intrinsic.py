"""The interface of an intrinsic reward."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.steps import Tree

Metrics = dict[str, jax.Array]


class Transitions(NamedTuple):
    """A few transitions from each sequence of a batch."""

    observation: Tree  # [N, ...]
    action: jax.Array  # [N]
    next_observation: Tree  # [N, ...]
    valid: jax.Array  # [N]; False where an episode ended between the two observations.


class IntrinsicReward:
    """No intrinsic reward, and the base of every other. Override what you need.

    All but `initial_state` and `carry` run under `jax.jit`. The learner trains `params` on `loss`,
    takes the new `statistics` from it, and ships both to the actors and to checkpoints. With
    `network.subtract_background`, byte images arrive as floats: 4 × (frame - mean frame).
    """

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        """Returns `params` and `statistics`."""
        return {}, {}

    def initial_state(self, batch: int, carried: dict[str, float]) -> Tree:
        """Returns the state of `batch` environments. `carried` is from `carry`, or empty."""
        return {}

    def carry(self, state: Tree) -> dict[str, float]:
        """Returns the part of the state that outlives episodes, to be saved with a policy."""
        return {}

    def reward(
        self,
        params: Tree,
        statistics: Tree,
        state: Tree,
        observation: Tree,  # [B, ...]
        first: jax.Array,  # [B]
    ) -> tuple[jax.Array, Tree, Metrics]:
        """Returns the reward [B] for arriving at `observation`, the new state and metrics [B]."""
        return jnp.zeros(first.shape), state, {}

    def revise(
        self,
        params: Tree,
        statistics: Tree,
        observation: Tree,  # [N, ...]
        stored: jax.Array,  # [N]; what `reward` gave the actor, perhaps long ago.
    ) -> jax.Array:  # [N]
        """Returns the reward to learn from, if `intrinsic.recompute_lifelong` is on.

        Actors call it too, at each step, for first priorities.
        """
        return stored

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        """Returns a scalar loss, the new statistics and scalar metrics."""
        return jnp.zeros(()), (statistics, {})
