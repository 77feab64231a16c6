"""Multi-step returns of one sequence.

Names ending in `_next` hold, at index t, the value for step t + 1. Where `trace_next` or
`continues_next` is zero the return bootstraps from `value_next` and looks no further.
"""

import chex
import jax
import jax.numpy as jnp


def traced_return(
    reward_next: jax.Array,  # [T]
    discount_next: jax.Array,  # [T]; γ d.
    value_next: jax.Array,  # [T]
    baseline_next: jax.Array,  # [T]
    trace_next: jax.Array,  # [T]; the last must be 0.
) -> jax.Array:  # [T]
    """Returns G[t] = r + discount (V + c (G[t+1] - baseline)).

    With Q of the action taken as the baseline this is Retrace (Munos et al. 2016); with V it
    is a λ-return.
    """
    chex.assert_rank(reward_next, 1)
    chex.assert_equal_shape([reward_next, discount_next, value_next, baseline_next, trace_next])
    slope = discount_next * trace_next
    offset = reward_next + discount_next * (value_next - trace_next * baseline_next)
    return jax.lax.associative_scan(_compose, (slope, offset), reverse=True)[1]


def n_step_return(
    reward_next: jax.Array,  # [T]
    discount_next: jax.Array,  # [T]; γ d.
    value_next: jax.Array,  # [T]
    continues_next: jax.Array,  # [T] bool; the last must be False.
    steps: int,
) -> jax.Array:  # [T]
    """Returns up to `steps` discounted rewards, then the value of the state reached."""
    chex.assert_rank(reward_next, 1)
    chex.assert_equal_shape([reward_next, discount_next, value_next, continues_next])
    returns = reward_next + discount_next * value_next
    for _ in range(steps - 1):
        future = jnp.where(continues_next, jnp.roll(returns, -1), value_next)
        returns = reward_next + discount_next * future
    return returns


_Line = tuple[jax.Array, jax.Array]


def _compose(later: _Line, earlier: _Line) -> _Line:
    """Composes two maps G -> slope G + offset."""
    return earlier[0] * later[0], earlier[0] * later[1] + earlier[1]
