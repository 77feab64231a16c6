"""One step of a batch of environments: novelty, values and the choice of action.

Shapes: B environments, H sets of heads (one, or one for each arm), S value streams, A actions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.intrinsic import Arrival
from agent57_acme.algorithm.policy import (
    beta_of,
    draw,
    epsilon_greedy,
    mask_illegal,
    mix_streams,
    own_streams,
    penalise,
    pick,
)
from agent57_acme.algorithm.reward_scale import scale_rewards
from agent57_acme.environments.steps import Metrics, Step, Tree


class ActingState(NamedTuple):
    core: jax.Array  # [B, networks, 2, lstm_width]
    intrinsic: Tree


class Estimates(NamedTuple):
    """The values and scaled rewards from which a new sequence's first priority is computed."""

    q: jax.Array  # [B, H × S, A]
    extrinsic_reward: jax.Array  # [B]; both as the learner would use them, given these weights.
    intrinsic_reward: jax.Array  # [B]
    mixed: jax.Array  # [B, A]; the values of the arm played, and -inf for an illegal action.


def initial_acting_state(networks: Networks, batch: int, carried: dict[str, float]) -> ActingState:
    core = jnp.zeros(networks.q.state_shape(batch))
    return ActingState(core, networks.intrinsic.initial_state(batch, carried))


def act(
    networks: Networks,
    weights: Weights,
    state: ActingState,
    observation: Tree,  # [B, ...]
    step: Step,  # [B]; its intrinsic reward, action and behaviour probability are ignored.
    epsilon: jax.Array,  # [B]
    uniform: jax.Array,  # [B]; the random numbers that choose the actions.
) -> tuple[ActingState, Step, Estimates, Metrics]:
    """Returns the new state, the completed step, the estimates behind it and metrics [B]."""
    config, legal = networks.config, networks.spec.legal_actions(observation)
    observation, for_novelty = networks.views(weights.background, observation)
    params, statistics = weights.intrinsic_params, weights.intrinsic_statistics
    key = _key_from(uniform)
    arrival = Arrival(
        for_novelty, step.first, step.previous_action, step.extrinsic_reward, step.arm, key
    )
    novelty, intrinsic_state, metrics = networks.intrinsic.step(
        params, statistics, state.intrinsic, arrival
    )

    def with_novelty(novelty: jax.Array) -> Step:
        reward = jnp.where(step.first, 0, config.intrinsic.scale * novelty)
        return step._replace(intrinsic_reward=reward)

    step = to_learn_from = with_novelty(novelty)
    if config.intrinsic.recompute_lifelong:
        revised = networks.intrinsic.revise(params, statistics, for_novelty, novelty)
        to_learn_from = with_novelty(revised)
    to_learn_from = scale_rewards(weights.reward_scale, to_learn_from, config)

    (values,), (core,) = networks.q.unroll(
        (weights.q,),
        (state.core,),
        jax.tree.map(lambda x: x[:, None], observation),
        jax.tree.map(lambda x: x[None], scale_rewards(weights.reward_scale, step, config)),
    )
    streams = own_streams(values[0], step.arm, networks.q.streams)
    mixed = mask_illegal(mix_streams(streams, beta_of(step.arm, config.arms)), legal)
    preferences = penalise(mixed, networks.intrinsic.action_penalty(intrinsic_state))
    probabilities = epsilon_greedy(preferences, epsilon[:, None])
    action = draw(probabilities, uniform)

    step = step._replace(action=action, behaviour_prob=pick(probabilities, action))
    estimates = Estimates(
        values[0], to_learn_from.extrinsic_reward, to_learn_from.intrinsic_reward, mixed
    )
    rewards = {"extrinsic_reward": step.extrinsic_reward, "intrinsic_reward": step.intrinsic_reward}
    return ActingState(core, intrinsic_state), step, estimates, metrics | rewards


def renew(networks: Networks, weights: Weights, state: ActingState) -> ActingState:
    """Lets the intrinsic reward bring its state up to date with `weights`."""
    params, statistics = weights.intrinsic_params, weights.intrinsic_statistics
    return state._replace(intrinsic=networks.intrinsic.renew(params, statistics, state.intrinsic))


def _key_from(uniform: jax.Array) -> jax.Array:
    """Makes a key from the step's random numbers, which saves sending one to the device."""
    bits = jax.lax.bitcast_convert_type(uniform, jnp.uint32)
    return jax.random.fold_in(jax.random.PRNGKey(bits[0]), bits[-1])
