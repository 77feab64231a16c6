"""The Q loss and replay priorities of a batch.

Shapes: T steps, B sequences, H heads, S value streams, A actions. H is 1 when the arm is an
input of the network, and the number of arms when each has a head.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from agent57_acme.algorithm import arms
from agent57_acme.algorithm.policy import mix_streams, pick
from agent57_acme.algorithm.steps import Step, is_transition
from agent57_acme.algorithm.targets import td_targets
from agent57_acme.config import Config

_MIN_ERROR_SCALE = 0.01
_MIN_PRIORITY = 1e-8  # Keeps every sequence possible to sample.
_PLAYED_ARM_SHARE = 0.5  # Of the loss; all heads share the rest equally.


class LossOutput(NamedTuple):
    priority: jax.Array  # [B]
    metrics: dict[str, jax.Array]


def q_loss(
    online: jax.Array,  # [T, B, H, S, A]
    target: jax.Array,  # [T, B, H, S, A]
    steps: Step,  # [T, B]
    probability: jax.Array,  # [B]; with which replay drew each sequence.
    config: Config,
) -> tuple[jax.Array, LossOutput]:
    """Returns ½ δ², summed over time and streams and averaged over the batch."""
    learner = config.learner
    errors = td_errors(online, online if learner.trust_region else target, steps, config)
    valid = is_transition(steps)
    played = _played_head(steps.arm[:-1], heads=online.shape[2])
    played_errors = jax.lax.stop_gradient(jnp.sum(errors * played[..., None], axis=2))
    scale = jax.lax.stop_gradient(jnp.maximum(_root_mean_square(errors, valid), _MIN_ERROR_SCALE))
    if learner.trust_region:
        drift = pick((online - target)[:-1], steps.action[:-1, :, None, None])
        leaving = (jnp.abs(drift) > learner.trust_region * scale) & (drift * errors > 0)
        errors = jnp.where(leaving, 0, errors)
    if learner.normalise_errors:
        errors = errors / scale
    head_weight = _PLAYED_ARM_SHARE * played + (1 - _PLAYED_ARM_SHARE) / online.shape[2]
    per_sequence = 0.5 * jnp.sum(head_weight[..., None] * errors**2, axis=(0, 2, 3))
    weight = importance_weights(probability, config.replay.importance_exponent)
    loss = jnp.mean(weight * per_sequence)

    metrics = {"loss": loss}
    names = ["extrinsic", "intrinsic"] if online.shape[3] == 2 else ["mixed"]
    for stream, name in enumerate(names):
        metrics[f"{name}_error"] = _root_mean_square(played_errors, valid)[stream]
        metrics[f"{name}_value"] = online[:, :, 0, stream].max(axis=-1).mean()
    return loss, LossOutput(priorities(played_errors, steps, config), metrics)


def td_errors(
    online: jax.Array,  # [T, B, H, S, A]
    bootstrap: jax.Array,  # [T, B, H, S, A]
    steps: Step,  # [T, B]
    config: Config,
) -> jax.Array:  # [T - 1, B, H, S]
    """Returns δ[t] = h(G[t]) - Q(x[t], a[t]), and 0 where step t begins no transition."""
    chex.assert_rank(online, 5)
    heads = online.shape[2]
    arm = steps.arm[..., None] if heads == 1 else jnp.arange(heads)
    arm = jnp.broadcast_to(arm, online.shape[:3])
    beta = jnp.asarray(arms.betas(config.arms), jnp.float32)[arm]
    gamma = jnp.asarray(arms.gammas(config.arms), jnp.float32)[arm]
    one_sequence = functools.partial(td_targets, config=config.learner)
    all_heads = jax.vmap(one_sequence, in_axes=(1, 1, None, 1, 1), out_axes=1)
    frozen = jax.lax.stop_gradient((online, bootstrap))
    targets = jax.vmap(all_heads, in_axes=1, out_axes=1)(*frozen, steps, beta, gamma)
    taken = pick(online[:-1], steps.action[:-1, :, None, None])
    return jnp.where(is_transition(steps)[..., None, None], targets - taken, 0)


def priorities(
    errors: jax.Array,  # [T - 1, B, S]; of the arm that played.
    steps: Step,  # [T, B]
    config: Config,
) -> jax.Array:  # [B]
    """Returns η max |δ| + (1 - η) mean |δ| over transitions, with δ = δ_e + β δ_i."""
    beta = jnp.asarray(arms.betas(config.arms), jnp.float32)[steps.arm[:-1]]
    size = jnp.abs(mix_streams(errors[..., None], beta)[..., 0])
    mean = size.sum(axis=0) / jnp.maximum(is_transition(steps).sum(axis=0), 1)
    eta = config.replay.max_error_weight
    return jnp.maximum(eta * size.max(axis=0) + (1 - eta) * mean, _MIN_PRIORITY)


def first_priorities(q: jax.Array, steps: Step, config: Config) -> jax.Array:
    """Returns priorities [B] from the values [T, B, S, A] on which an actor acted."""
    one_head = q[:, :, None]
    return priorities(td_errors(one_head, one_head, steps, config)[:, :, 0], steps, config)


def importance_weights(probability: jax.Array, exponent: float) -> jax.Array:  # [B] -> [B]
    """Returns (1 / p) ** exponent, divided by the batch's largest."""
    return (probability.min() / probability) ** exponent


def _played_head(arm: jax.Array, heads: int) -> jax.Array:  # [T, B] -> one-hot [T, B, H]
    return jax.nn.one_hot(arm % heads, heads)


def _root_mean_square(errors: jax.Array, valid: jax.Array) -> jax.Array:
    """Reduces [T, B, ...] to [...], counting only the transitions."""
    return jnp.sqrt(jnp.sum(errors**2, axis=(0, 1)) / jnp.maximum(valid.sum(), 1))
