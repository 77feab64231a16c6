"""Weighs a step by how seldom its action has any effect (after Seurin et al. 2021).

Walking nearly always changes something and a switch hardly ever does, so a switch that works is
the better sign of progress. Where every action always has an effect, all weights are 1.

Shapes: N transitions, A actions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.networks.inputs import averaging_rate

_RATE = 0.005  # Of the running averages, at each update.
_PRIOR = 1e-3  # Added to both shares, so that no weight is infinite.


class ActionShares(NamedTuple):
    """Running averages of the share of all steps on which each action was..."""

    taken: jax.Array  # [A]
    effective: jax.Array  # [A]; taken, and led to another place.


def initial_shares(action_count: int) -> ActionShares:
    return ActionShares(jnp.zeros(action_count), jnp.zeros(action_count))


def update_shares(
    shares: ActionShares,
    action: jax.Array,  # [N]
    moved: jax.Array,  # [N] bool
    weight: jax.Array,  # [N]; how many times each transition counts.
    updates: jax.Array,
) -> ActionShares:
    one_hot = jax.nn.one_hot(action, len(shares.taken)) / len(action)
    batch = ActionShares(weight @ one_hot, (weight * moved) @ one_hot)
    rate = averaging_rate(updates, _RATE)
    return jax.tree.map(lambda old, new: old + rate * (new - old), shares, batch)


def effect_weights(shares: ActionShares, power: float) -> jax.Array:  # [A]
    """Returns P(effect | action) ** -power, scaled to average 1 over the steps with an effect."""
    weights = ((shares.taken + _PRIOR) / (shares.effective + _PRIOR)) ** power
    total = weights @ shares.effective
    return jnp.where(total > 0, weights * shares.effective.sum() / total, 1)
