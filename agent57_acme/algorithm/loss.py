"""The Q loss and replay priorities of a batch.

Shapes: T steps, B sequences, S value streams, A actions, and H sets of heads: one, or one for
each arm.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.policy import beta_of, gamma_of, mix_streams, pick
from agent57_acme.algorithm.targets import td_targets
from agent57_acme.config import Config
from agent57_acme.environments.steps import Step, is_transition

_MIN_ERROR_SCALE = 0.01
_MIN_PRIORITY = 1e-8  # Keeps every sequence possible to sample.


class LossOutput(NamedTuple):
    priority: jax.Array  # [B]
    metrics: dict[str, jax.Array]


def q_loss(
    online: jax.Array,  # [T, B, H × S, A]
    target: jax.Array,  # [T, B, H × S, A]
    steps: Step,  # [T, B]
    probability: jax.Array,  # [B]; with which replay drew each sequence.
    config: Config,
    legal: jax.Array | None = None,  # [T, B, A]
) -> tuple[jax.Array, LossOutput]:
    """Returns ½ δ², summed over time and streams and averaged over the batch and the heads."""
    batch = len(probability)
    if config.network.head_per_arm:
        arms = config.arms.count
        online, target = (
            q.reshape(len(q), batch * arms, -1, q.shape[-1]) for q in (online, target)
        )
        steps, legal = jax.tree.map(lambda x: jnp.repeat(x, arms, axis=1), (steps, legal))
        every_arm = jnp.broadcast_to(jnp.tile(jnp.arange(arms), batch), steps.arm.shape)
        steps, probability = steps._replace(arm=every_arm), jnp.repeat(probability, arms)
    errors = td_errors(online, target, steps, config, legal)
    fixed_errors = jax.lax.stop_gradient(errors)
    if config.learner.normalise_errors:
        errors = errors / error_scale(fixed_errors, steps)
    weight = importance_weights(probability, config.replay.importance_exponent)
    loss = jnp.mean(weight * 0.5 * jnp.sum(errors**2, axis=(0, 2)))

    metrics, sizes = {"loss": loss}, root_mean_square(fixed_errors, steps)
    for stream, name in enumerate(
        ["extrinsic", "intrinsic"] if config.network.split else ["mixed"]
    ):
        metrics[f"{name}_error"] = sizes[stream]
        metrics[f"{name}_value"] = online[:, :, stream].max(axis=-1).mean()
    priority = priorities(fixed_errors, steps, config).reshape(batch, -1).max(axis=1)
    return loss, LossOutput(priority, metrics)


def td_errors(
    online: jax.Array,  # [T, B, S, A]
    target: jax.Array,  # [T, B, S, A]
    steps: Step,  # [T, B]
    config: Config,
    legal: jax.Array | None = None,  # [T, B, A]
) -> jax.Array:  # [T - 1, B, S]
    """Returns δ[t] = h(G[t]) - Q(x[t], a[t]), and 0 where step t begins no transition."""
    chex.assert_rank(online, 4)
    beta, gamma = beta_of(steps.arm, config.arms), gamma_of(steps.arm, config.arms)
    if config.arms.intrinsic_gamma and config.network.split:
        gamma = jnp.stack([gamma, jnp.full_like(gamma, config.arms.intrinsic_gamma)], axis=-1)
    each_sequence = jax.vmap(functools.partial(td_targets, config=config.learner), 1, 1)
    fixed_online, fixed_target = jax.lax.stop_gradient((online, target))
    targets = each_sequence(fixed_online, fixed_target, steps, beta, gamma, legal)
    taken = pick(online[:-1], steps.action[:-1, :, None])
    return jnp.where(is_transition(steps)[..., None], targets - taken, 0)


def priorities(
    errors: jax.Array,  # [T - 1, B, S]
    steps: Step,  # [T, B]
    config: Config,
) -> jax.Array:  # [B]
    """Returns η max |δ| + (1 - η) mean |δ| over transitions, with δ = δ_e + β δ_i.

    With normalised errors, β stops at the ratio of the streams' scales. Beyond it, intrinsic
    errors would crowd rewards, and the exploiting arms, out of the batches.
    """
    beta = beta_of(steps.arm[:-1], config.arms)
    if config.learner.normalise_errors:
        scale = error_scale(errors, steps)
        beta = jnp.minimum(beta, scale[0] / scale[-1])
    size = jnp.abs(mix_streams(errors[..., None], beta)[..., 0])
    mean = size.sum(axis=0) / jnp.maximum(is_transition(steps).sum(axis=0), 1)
    eta = config.replay.max_error_weight
    return jnp.maximum(eta * size.max(axis=0) + (1 - eta) * mean, _MIN_PRIORITY)


def root_mean_square(errors: jax.Array, steps: Step) -> jax.Array:  # [T - 1, B, S] -> [S]
    transitions = jnp.maximum(is_transition(steps).sum(), 1)
    return jnp.sqrt(jnp.sum(errors**2, axis=(0, 1)) / transitions)


def error_scale(errors: jax.Array, steps: Step) -> jax.Array:  # [T - 1, B, S] -> [S]
    """The divisor of `learner.normalise_errors`. Its floor keeps mere noise from growing."""
    return jnp.maximum(root_mean_square(errors, steps), _MIN_ERROR_SCALE)


def importance_weights(probability: jax.Array, exponent: float) -> jax.Array:  # [B] -> [B]
    """Returns (1 / p) ** exponent, divided by the batch's largest."""
    return (probability.min() / probability) ** exponent
