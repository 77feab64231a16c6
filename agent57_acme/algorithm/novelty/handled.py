"""Finds the few categories of an observation that the agent handles, and pairs them up.

Turning changes much of a view, whereas picking something up changes only what lies ahead and what
is held. What an action does often depends on two such features at once, as with a key in hand and
a locked door ahead. Counts of single features cannot tell that this situation is new.

Shapes: N transitions, F features, A actions, K handled features, P = K (K - 1) / 2 pairs.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

PAIR_LEVELS = 8191  # All pairs are hashed into one set of levels. Its size is a prime.
_MULTIPLIER = 40_503
COUNT_DECAY = 1 - 1e-5  # At each update. It keeps counts within float32's precision.
_TOO_FEW = 20.0  # A count below this says little.
_MARGIN = 4.0  # In standard errors.


class Handling(NamedTuple):
    changes: jax.Array  # [A, F]; how often each feature changed after each action.
    taken: jax.Array  # [A]
    handled: jax.Array  # [K]; the features with the highest `handling_scores`.


def initial_handling(action_count: int, is_category: np.ndarray, handled: int) -> Handling:
    changes = jnp.zeros((action_count, len(is_category)))
    return Handling(changes, jnp.zeros(action_count), jnp.flatnonzero(is_category, size=handled))


def update_handling(
    handling: Handling,
    changed: jax.Array,  # [N, F] bool
    action: jax.Array,  # [N]
    weight: jax.Array,  # [N]; how many times each transition counts.
    is_category: np.ndarray,  # [F]
) -> Handling:
    counted = weight[:, None] * jax.nn.one_hot(action, len(handling.taken))
    new_changes = counted.T @ (changed & is_category).astype(jnp.float32)
    changes = COUNT_DECAY * handling.changes + new_changes
    taken = COUNT_DECAY * handling.taken + counted.sum(axis=0)
    scores = jnp.where(is_category, handling_scores(changes, taken), -1)
    return Handling(changes, taken, jax.lax.top_k(scores, len(handling.handled))[1])


def handling_scores(changes: jax.Array, taken: jax.Array) -> jax.Array:  # [A, F], [A] -> [F]
    """Returns each feature's largest share of all the changes that one action causes.

    A feature may also change by itself, at about its lowest rate after any action. An action is
    credited only with what exceeds that rate by more than sampling could explain.
    """
    tries = jnp.maximum(taken, 1)[:, None]
    rate = changes / tries
    known_rate = jnp.where(tries >= _TOO_FEW, rate, 1)
    own_rate, own_tries = known_rate.min(axis=0), tries[known_rate.argmin(axis=0), 0]
    variance = jnp.maximum(own_rate * (1 - own_rate), 0) * (1 / tries + 1 / own_tries)
    caused = jnp.maximum(rate - own_rate - _MARGIN * jnp.sqrt(variance), 0) * taken[:, None]
    return jnp.max(caused / (caused.sum(axis=1, keepdims=True) + _TOO_FEW), axis=0)


def pair_levels(values: jax.Array) -> jax.Array:  # [N, K] -> [N, P]
    """Hashes every two of `values`, each of which stands for one level of one feature.

    Their order does not matter, so counts stay valid when the ranking of features changes.
    """
    one, other = (
        values[:, side].astype(jnp.uint32) for side in np.tril_indices(values.shape[1], -1)
    )
    hashed = _MULTIPLIER * jnp.maximum(one, other) + jnp.minimum(one, other)
    return (hashed % PAIR_LEVELS).astype(jnp.int32)
