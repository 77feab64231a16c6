"""One step of a batch of environments: novelty, values and the choice of action."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import Metrics
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.algorithm.policy import beta_of, draw, epsilon_greedy, mix_streams, pick
from agent57_acme.algorithm.steps import Step, Tree


class ActingState(NamedTuple):
    core: jax.Array  # [B, networks, 2, lstm_width]
    intrinsic: Tree


class Estimates(NamedTuple):
    """What a first priority needs beside the stored step."""

    q: jax.Array  # [B, S, A]
    intrinsic_reward: jax.Array  # [B]; as the learner would use it, given these weights.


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
    config = networks.config
    observation, for_novelty = networks.views(weights.background, observation)
    params, statistics = weights.intrinsic_params, weights.intrinsic_statistics
    novelty, intrinsic_state, metrics = networks.intrinsic.reward(
        params, statistics, state.intrinsic, for_novelty, step.first
    )
    step = step._replace(
        intrinsic_reward=jnp.where(step.first, 0, config.intrinsic.scale * novelty)
    )
    if config.intrinsic.recompute_lifelong:
        novelty = networks.intrinsic.revise(params, statistics, for_novelty, novelty)
    (values,), (core,) = networks.q.unroll(
        (weights.q,),
        (state.core,),
        jax.tree.map(lambda x: x[:, None], observation),
        jax.tree.map(lambda x: x[None], step),
    )
    q = values[0]
    beta = beta_of(step.arm, config.arms)
    probabilities = epsilon_greedy(mix_streams(q, beta), epsilon[:, None])
    action = draw(probabilities, uniform)
    step = step._replace(action=action, behaviour_prob=pick(probabilities, action))
    rewards = {"extrinsic_reward": step.extrinsic_reward, "intrinsic_reward": step.intrinsic_reward}
    estimates = Estimates(q, jnp.where(step.first, 0, config.intrinsic.scale * novelty))
    return ActingState(core, intrinsic_state), step, estimates, rewards | metrics
