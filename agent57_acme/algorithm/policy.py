"""From an arm and its value streams to actions."""

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.arms import betas, gammas
from agent57_acme.config.schema import ArmsConfig
from agent57_acme.environments.steps import Array

_MIN_SPREAD = 1e-6  # A penalty must break a tie between equal values too.


def beta_of(arm: jax.Array, config: ArmsConfig) -> jax.Array:  # [...] -> [...]
    return jnp.asarray(betas(config), jnp.float32)[arm]


def gamma_of(arm: jax.Array, config: ArmsConfig) -> jax.Array:  # [...] -> [...]
    return jnp.asarray(gammas(config), jnp.float32)[arm]


def own_streams(
    values: jax.Array,  # [B, H × S, A]; H is 1, or the number of arms if each has its own heads.
    arm: jax.Array,  # [B]
    streams: int,
) -> jax.Array:  # [B, S, A]
    """Returns the value streams of each environment's arm."""
    if values.shape[1] == streams:
        return values
    by_arm = values.reshape(len(values), -1, streams, values.shape[-1])
    return by_arm[jnp.arange(len(values)), arm]


def mix_streams(
    values: jax.Array,  # [..., S, X]; extrinsic then intrinsic, or one stream for both.
    beta: jax.Array,  # [...]
) -> jax.Array:  # [..., X]
    """Returns extrinsic + β intrinsic."""
    if values.shape[-2] == 1:
        return values[..., 0, :]
    return values[..., 0, :] + beta[..., None] * values[..., 1, :]


def mask_illegal(q: jax.Array, legal: jax.Array | None) -> jax.Array:  # [..., A], all three.
    """Gives illegal actions the value -inf. A last step may have no legal one, and keeps all."""
    if legal is None:
        return q
    return jnp.where(legal | ~legal.any(axis=-1, keepdims=True), q, -jnp.inf)


def penalise(q: jax.Array, penalty: jax.Array | None) -> jax.Array:  # [..., A], all three.
    """Returns q - penalty × the standard deviation of the legal actions' values."""
    if penalty is None:
        return q
    spread = jnp.std(q, axis=-1, keepdims=True, where=~jnp.isneginf(q))
    return q - penalty * jnp.maximum(spread, _MIN_SPREAD)


def epsilon_greedy(
    q: jax.Array,  # [..., A]; -inf marks an illegal action.
    epsilon: Array,  # Broadcasts against q.
) -> jax.Array:  # [..., A]
    """Returns action probabilities."""
    legal = ~jnp.isneginf(q)
    random = legal * (epsilon / legal.sum(axis=-1, keepdims=True))
    return (1 - epsilon) * jax.nn.one_hot(q.argmax(axis=-1), q.shape[-1]) + random


def draw(
    probabilities: jax.Array,  # [..., A]
    uniform: jax.Array,  # [...]; in [0, 1].
) -> jax.Array:  # [...]
    """Samples by the inverse distribution function, never taking an impossible action."""
    below = jnp.cumsum(probabilities, axis=-1) - probabilities
    reached = (below <= uniform[..., None]) & (probabilities > 0)
    return jnp.max(reached * jnp.arange(probabilities.shape[-1]), axis=-1)


def pick(
    values: jax.Array,  # [..., A]
    index: jax.Array,  # Broadcasts against [...].
) -> jax.Array:  # [...]
    """Returns values[..., index] as a masked sum, which fuses where a gather would not."""
    return jnp.where(jnp.arange(values.shape[-1]) == index[..., None], values, 0).sum(axis=-1)


def ladder_epsilon(rung: int, rungs: int, base: float, spread: float) -> float:
    """ε of environment `rung` out of `rungs` (Horgan et al. 2018)."""
    return float(base ** (1 + spread * rung / max(rungs - 1, 1)))
