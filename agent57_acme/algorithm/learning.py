"""One update of every network from a batch of sequences."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.intrinsic import Replayed, choose_transitions
from agent57_acme.algorithm.loss import LossOutput
from agent57_acme.algorithm.optimisers import clip_each_network, intrinsic_optimiser, q_optimiser
from agent57_acme.algorithm.reward_scale import scale_rewards, update_reward_scale
from agent57_acme.config.schema import LearnerConfig
from agent57_acme.environments.steps import Metrics, Sequences, Step, Tree, pack, unpack
from agent57_acme.networks.inputs import update_statistics
from agent57_acme.networks.q_network import QParams


class LearnerState(NamedTuple):
    """With `learner.average_weights`, `weights.q` is the average, which is also the target."""

    weights: Weights
    target: QParams | None  # None if the weights are averaged.
    q_optimiser: optax.OptState
    intrinsic_optimiser: optax.OptState
    updates: jax.Array
    key: jax.Array
    online: QParams | None = None  # What gradients train, if the weights are averaged.


def initial_learner_state(networks: Networks, key: jax.Array) -> LearnerState:
    config, (weights_key, key) = networks.config, jax.random.split(key)
    weights, averaged = networks.init(weights_key), config.learner.average_weights
    return LearnerState(
        weights=weights,
        target=None if averaged else weights.q,
        q_optimiser=q_optimiser(config.learner).init(weights.q),
        intrinsic_optimiser=intrinsic_optimiser(config).init(weights.intrinsic_params),
        updates=jnp.zeros((), jnp.int32),
        key=key,
        online=weights.q if averaged else None,
    )


def learner_shapes(networks: Networks) -> LearnerState:
    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    return jax.eval_shape(functools.partial(initial_learner_state, networks), key)


def update(
    networks: Networks,
    state: LearnerState,
    sequences: Sequences,
    probability: jax.Array,  # [B]
) -> tuple[LearnerState, jax.Array, Metrics]:
    """Returns the next state, new priorities [B] and scalar metrics."""
    config, weights = networks.config, state.weights
    sequences = train_as_arm_0(sequences, config.learner.arm_0_share)
    raw, steps = networks.spec.nest(sequences.observation), unpack(sequences.packed_steps)
    background = update_statistics(networks.spec, weights.background, raw, state.updates)
    observation, for_novelty = networks.views(background, raw)

    # The LSTM sees the intrinsic reward that the actor saw, even if the targets use a newer one.
    to_learn_from, scale = steps, weights.reward_scale
    if config.intrinsic.recompute_lifelong:
        revised = revised_rewards(networks, weights, sequences._replace(observation=for_novelty))
        to_learn_from = steps._replace(intrinsic_reward=revised)
    if scale:
        scale = update_reward_scale(scale, to_learn_from)
    packed_steps = pack(scale_rewards(scale, steps, config)).swapaxes(0, 1)

    online, target = state.online or weights.q, state.target or weights.q
    gradients, output = jax.grad(sequence_loss, argnums=1, has_aux=True)(
        networks,
        online,
        target,
        Sequences(observation, packed_steps, sequences.core_state),
        probability,
        scale_rewards(scale, to_learn_from, config).intrinsic_reward,
        networks.spec.legal_actions(raw),
    )
    gradients, norms = clip_each_network(gradients, config.learner.max_gradient_norm)
    change, optimiser = q_optimiser(config.learner).update(gradients, state.q_optimiser, online)
    weights = weights._replace(background=background, reward_scale=scale)
    key, batch_key = jax.random.split(state.key)
    state = state._replace(
        weights=weights, q_optimiser=optimiser, updates=state.updates + 1, key=key
    )
    state = with_online(state, optax.apply_updates(online, change), config.learner)

    transitions = choose_transitions(for_novelty, steps, batch_key, config.intrinsic.transitions)
    by_sequence, loss_key = jax.tree.map(jnp.transpose, steps), jax.random.fold_in(batch_key, 1)
    batch = Replayed(for_novelty, by_sequence, probability, loss_key, transitions)
    state, intrinsic_metrics = update_intrinsic(networks, state, batch)

    metrics = {**intrinsic_metrics, **output.metrics, **norms}
    if config.network.torso:
        shown = jax.tree.map(lambda x: x[:, 0], observation)
        metrics = networks.q.torso_metrics(online, shown) | metrics
    return state, output.priority, metrics


def with_online(state: LearnerState, online: QParams, config: LearnerConfig) -> LearnerState:
    """Takes newly trained weights, and lets the target network or the average follow them."""
    if config.average_weights:
        rate = jnp.maximum(1 / state.updates, 1 / config.target_period)
        average = optax.incremental_update(online, state.weights.q, rate)
        return state._replace(weights=state.weights._replace(q=average), online=online)
    copy = state.updates % config.target_period == 0
    target = jax.tree.map(lambda new, old: jnp.where(copy, new, old), online, state.target)
    return state._replace(weights=state.weights._replace(q=online), target=target)


def update_intrinsic(
    networks: Networks, state: LearnerState, batch: Replayed
) -> tuple[LearnerState, Metrics]:
    """Trains the networks behind the intrinsic reward, and leaves the rest of `state` alone."""
    params, statistics = state.weights.intrinsic_params, state.weights.intrinsic_statistics
    gradients, (statistics, metrics) = jax.grad(networks.intrinsic.sequence_loss, has_aux=True)(
        params, statistics, batch
    )
    change, optimiser = intrinsic_optimiser(networks.config).update(
        gradients, state.intrinsic_optimiser, params
    )
    weights = state.weights._replace(
        intrinsic_params=optax.apply_updates(params, change), intrinsic_statistics=statistics
    )
    return state._replace(weights=weights, intrinsic_optimiser=optimiser), metrics


def sequence_loss(
    networks: Networks,
    online: QParams,
    target: QParams,
    sequences: Sequences,
    probability: jax.Array,  # [B]
    intrinsic_reward: jax.Array | None = None,  # [T, B]; for the targets, if not the stored one.
    legal: jax.Array | None = None,  # [B, T, A]
) -> tuple[jax.Array, LossOutput]:
    """Unrolls from the stored state, burns in without gradient, and returns the Q loss."""
    config = networks.config
    params = (online, target)
    states: tuple[jax.Array, ...] = (sequences.core_state,) * 2
    burn_in = config.replay.burn_in_length
    if burn_in:
        warm_up = _window(sequences, slice(burn_in))
        _, states = networks.q.unroll(jax.lax.stop_gradient(params), states, *warm_up)
    observation, steps = _window(sequences, slice(burn_in, None))
    values, _ = networks.q.unroll(params, states, observation, steps)
    if intrinsic_reward is not None:
        steps = steps._replace(intrinsic_reward=intrinsic_reward[burn_in:])
    if legal is not None:
        legal = legal.swapaxes(0, 1)[burn_in:]
    return networks.loss(values[0], values[1], steps, probability, legal)


def train_as_arm_0(sequences: Sequences, share: float) -> Sequences:
    """Relabels the first `share` of a batch, so that arm 0 learns from what other arms found."""
    count = round(share * len(sequences.packed_steps))
    packed = jnp.asarray(sequences.packed_steps).at[:count, :, Step._fields.index("arm")].set(0)
    return sequences._replace(packed_steps=packed)


def revised_rewards(networks: Networks, weights: Weights, sequences: Sequences) -> jax.Array:
    """Returns intrinsic rewards [T, B] by the present weights' lifelong novelty."""
    scale = networks.config.intrinsic.scale
    steps = jax.tree.map(jnp.transpose, unpack(sequences.packed_steps))
    revised = networks.intrinsic.revise_sequences(
        weights.intrinsic_params,
        weights.intrinsic_statistics,
        sequences.observation,
        steps._replace(intrinsic_reward=steps.intrinsic_reward / (scale or 1)),
    )
    return scale * revised.T


def _window(sequences: Sequences, times: slice) -> tuple[Tree, Step]:
    observation = jax.tree.map(lambda x: x[:, times], sequences.observation)
    return observation, unpack(sequences.packed_steps[:, times])
