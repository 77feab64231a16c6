"""One update of every network from a batch of sequences."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from agent57_acme.algorithm.background import update_background
from agent57_acme.algorithm.intrinsic import Metrics, Transitions
from agent57_acme.algorithm.loss import LossOutput, q_loss
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.algorithm.q_network import QParams
from agent57_acme.algorithm.standardising import update_moments
from agent57_acme.algorithm.steps import Array, Sequences, Step, Tree, is_transition, unpack
from agent57_acme.config.schema import Config, LearnerConfig


class LearnerState(NamedTuple):
    weights: Weights
    target: QParams
    q_optimiser: optax.OptState
    intrinsic_optimiser: optax.OptState
    updates: jax.Array
    key: jax.Array


def initial_learner_state(networks: Networks, key: jax.Array) -> LearnerState:
    weights_key, key = jax.random.split(key)
    weights = networks.init(weights_key)
    return LearnerState(
        weights=weights,
        target=weights.q,
        q_optimiser=_q_optimiser(networks.config).init(weights.q),
        intrinsic_optimiser=_intrinsic_optimiser(networks.config).init(weights.intrinsic_params),
        updates=jnp.zeros((), jnp.int32),
        key=key,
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
    sequences = lend_to_arm_0(sequences, config.learner.arm_0_share)
    observation = networks.spec.nest(sequences.observation)
    background = update_background(weights.background, observation, state.updates)
    background = update_moments(networks.spec, background, observation, state.updates)
    sequences, for_novelty = (
        sequences._replace(observation=view) for view in networks.views(background, observation)
    )
    revised = None
    if config.intrinsic.recompute_lifelong:
        revised = revised_rewards(networks, weights, for_novelty)
    gradients, output = jax.grad(sequence_loss, argnums=1, has_aux=True)(
        networks, weights.q, state.target, sequences, probability, revised
    )
    gradients, norms = clip_each_network(gradients, config.learner.max_gradient_norm)
    change, q_optimiser = _q_optimiser(config).update(gradients, state.q_optimiser)
    q = optax.apply_updates(weights.q, change)

    key, transitions_key = jax.random.split(state.key)
    transitions = choose_transitions(for_novelty, transitions_key, config.intrinsic.transitions)
    state, intrinsic_metrics = update_intrinsic(networks, state, transitions)

    metrics = {**output.metrics, **norms, **intrinsic_metrics}
    if config.network.torso:
        metrics = networks.q.torso_metrics(weights.q, transitions.observation) | metrics

    updates = state.updates + 1
    copy = updates % config.learner.target_period == 0
    target = jax.tree.map(lambda new, old: jnp.where(copy, new, old), q, state.target)
    weights = state.weights._replace(q=q, background=background)
    state = LearnerState(weights, target, q_optimiser, state.intrinsic_optimiser, updates, key)
    return state, output.priority, metrics


def update_intrinsic(
    networks: Networks, state: LearnerState, transitions: Transitions
) -> tuple[LearnerState, Metrics]:
    """Trains the networks behind the intrinsic reward, and leaves the rest of `state` alone."""
    params, statistics = state.weights.intrinsic_params, state.weights.intrinsic_statistics
    gradients, (statistics, metrics) = jax.grad(networks.intrinsic.loss, has_aux=True)(
        params, statistics, transitions
    )
    change, optimiser = _intrinsic_optimiser(networks.config).update(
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
    return q_loss(values[0], values[1], steps, probability, config)


def lend_to_arm_0(sequences: Sequences, share: float) -> Sequences:
    """Relabels the first `share` of a batch, so that arm 0 learns from what other arms found."""
    lent = round(share * len(sequences.packed_steps))
    packed = jnp.asarray(sequences.packed_steps).at[:lent, :, Step._fields.index("arm")].set(0)
    return sequences._replace(packed_steps=packed)


def revised_rewards(networks: Networks, weights: Weights, sequences: Sequences) -> jax.Array:
    """Returns intrinsic rewards [T, B] by today's novelty. The LSTM still sees the stored ones."""
    scale, stored = networks.config.intrinsic.scale, unpack(sequences.packed_steps).intrinsic_reward
    observation = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), sequences.observation)
    revised = networks.intrinsic.revise(
        weights.intrinsic_params,
        weights.intrinsic_statistics,
        observation,
        stored.T.ravel() / (scale or 1),
    )
    return scale * revised.reshape(stored.T.shape).T


def learning_rate(config: LearnerConfig, updates: Array) -> jax.Array:
    """Falls as 1 / (1 + updates / halving), to a tenth. It needs no budget to be known."""
    halvings = updates / (config.learning_rate_halving or math.inf)
    return config.learning_rate * jnp.maximum(1 / (1 + halvings), 0.1)


def clip_each_network(gradients: QParams, max_norm: float) -> tuple[QParams, Metrics]:
    """Clips separately, so that intrinsic errors cannot scale the extrinsic update."""
    clip = optax.clip_by_global_norm(max_norm)
    clipped = {name: clip.update(part, optax.EmptyState())[0] for name, part in gradients.items()}
    return clipped, {f"{name}_gradient": optax.tree.norm(part) for name, part in gradients.items()}


def choose_transitions(sequences: Sequences, key: jax.Array, count: int) -> Transitions:
    """Draws `count` positions of each sequence, uniformly."""
    batch, length = sequences.packed_steps.shape[:2]
    times = jax.random.randint(key, (batch, count), 0, length - 1)
    steps = unpack(sequences.packed_steps)

    def at(tree: Tree, offset: int = 0) -> Tree:  # [B, T, ...] -> [B * count, ...]
        take = jax.vmap(lambda sequence, t: sequence[t + offset])
        return jax.tree.map(lambda x: take(x, times).reshape(batch * count, *x.shape[2:]), tree)

    return Transitions(
        observation=at(sequences.observation),
        action=at(steps.action.T),
        next_observation=at(sequences.observation, offset=1),
        valid=at(is_transition(steps).T),
    )


def _window(sequences: Sequences, times: slice) -> tuple[Tree, Step]:
    observation = jax.tree.map(lambda x: x[:, times], sequences.observation)
    return observation, unpack(sequences.packed_steps[:, times])


def _q_optimiser(config: Config) -> optax.GradientTransformation:
    schedule = functools.partial(learning_rate, config.learner)
    return optax.adam(schedule, eps=config.learner.adam_epsilon)


def _intrinsic_optimiser(config: Config) -> optax.GradientTransformation:
    return optax.chain(
        optax.add_decayed_weights(config.intrinsic.l2_weight),
        optax.adam(config.intrinsic.learning_rate, eps=config.learner.adam_epsilon),
    )
