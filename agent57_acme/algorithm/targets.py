"""TD targets of one sequence under one arm, for each value stream."""

import chex
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.policy import epsilon_greedy, mask_illegal, mix_streams, pick
from agent57_acme.algorithm.returns import n_step_return, traced_return
from agent57_acme.config.schema import LearnerConfig
from agent57_acme.environments.steps import Step, is_transition
from agent57_acme.networks.rescaling import rescale, unrescale

_WATKINS_TOLERANCE = 0.01


def td_targets(
    online: jax.Array,  # [T, S, A]; network outputs, which choose actions.
    bootstrap: jax.Array,  # [T, S, A]; network outputs, which value them.
    steps: Step,  # [T]
    beta: jax.Array,  # [T]
    gamma: jax.Array,  # [T], or [T, S] if the streams have different discounts.
    legal: jax.Array | None = None,  # [T, A]
    *,
    config: LearnerConfig,
) -> jax.Array:  # [T - 1, S]
    """Returns h(G[t]), and 0 where step t begins no transition.

    Every stream evaluates one policy, which is greedy on the mixed online values. With
    `learner.action_gap`, a target also gains that share of how far the action taken falls short
    of the greedy one (advantage learning, Bellemare et al. 2016).
    """
    chex.assert_rank(online, 3)
    chex.assert_equal_shape([online, bootstrap])
    chex.assert_shape([*steps, beta], (len(online),))
    valid = is_transition(steps)
    continues = jnp.append(valid, False)
    mixed = mask_illegal(mix_streams(online, beta), legal)
    gammas = jnp.broadcast_to(gamma.reshape(len(online), -1), online.shape[:2])

    def stream_return(
        q: jax.Array,  # [T, A]
        reward: jax.Array,  # [T]
        gamma: jax.Array,  # [T]
    ) -> jax.Array:  # [T - 1]
        discount = gamma[:-1] * steps.discount[1:]
        if config.returns == "n_step":
            value = pick(q, mixed.argmax(axis=-1))
            return n_step_return(reward[1:], discount, value[1:], continues[1:], config.n_steps)
        policy = epsilon_greedy(mixed, config.target_epsilon)
        value = jnp.sum(policy * q, axis=-1)
        if config.returns == "retrace":
            trace = jnp.minimum(1, pick(policy, steps.action) / steps.behaviour_prob)
            baseline = pick(q, steps.action)
        elif config.returns == "q_lambda":
            trace, baseline = jnp.ones_like(value), value
        elif config.returns == "soft_watkins":
            trace, baseline = _is_nearly_greedy(mixed, steps.action), value
        else:
            raise NotImplementedError(config.returns)
        trace = jnp.where(continues, config.trace_decay * trace, 0)
        return traced_return(reward[1:], discount, value[1:], baseline[1:], trace[1:])

    rewards = _stream_rewards(steps, beta, streams=online.shape[1])
    returns = jax.vmap(stream_return, in_axes=1, out_axes=1)(unrescale(bootstrap), rewards, gammas)
    targets = rescale(returns)
    if config.action_gap:
        taken, greedy = steps.action[:, None], mixed.argmax(axis=-1)[:, None]
        targets += config.action_gap * (pick(bootstrap, taken) - pick(bootstrap, greedy))[:-1]
    return jnp.where(valid[:, None], targets, 0)


def _stream_rewards(steps: Step, beta: jax.Array, streams: int) -> jax.Array:  # [T, S]
    rewards = jnp.stack([steps.extrinsic_reward, steps.intrinsic_reward], axis=1)
    return rewards if streams == 2 else mix_streams(rewards[..., None], beta)


def _is_nearly_greedy(q: jax.Array, action: jax.Array) -> jax.Array:  # [T, A], [T] -> [T]
    """The soft Watkins cut (Kapturowski et al. 2022)."""
    best = q.max(axis=-1)
    return pick(q, action) >= best - _WATKINS_TOLERANCE * jnp.abs(best)
