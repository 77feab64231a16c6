"""The interface of an intrinsic reward."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.environments.steps import Metrics, Step, Tree, is_transition


class Arrival(NamedTuple):
    """One step of B environments, before the next action is chosen."""

    observation: Tree  # [B, ...]
    first: jax.Array  # [B]; True where an episode begins.
    previous_action: jax.Array  # [B]; the action that led here, or -1 on a first step.
    extrinsic_reward: jax.Array  # [B]; what that action earned, as the environment gave it.
    arm: jax.Array  # [B]; the one that will choose the next action.
    key: jax.Array  # A new random key at each step.


class Transitions(NamedTuple):
    """A few transitions from each sequence of a batch, sequence by sequence."""

    observation: Tree  # [N, ...]
    action: jax.Array  # [N]
    next_observation: Tree  # [N, ...]
    valid: jax.Array  # [N]; False where an episode ended between the two observations.


class Replayed(NamedTuple):
    """A batch of B sequences of T steps from replay. A sequence may span episodes."""

    observation: Tree  # [B, T, ...]
    steps: Step  # [B, T]
    probability: jax.Array  # [B]; with which replay drew each sequence.
    key: jax.Array  # A new random key at each update.
    transitions: Transitions  # `intrinsic.transitions` of each sequence, drawn at random.


class IntrinsicReward:
    """No intrinsic reward, and the base of every other. Override what you need.

    All but `initial_state` and `carry` run under `jax.jit`. The learner trains `params` on the
    loss, takes the new `statistics` from it, and ships both to the actors and to checkpoints.

    `reward` and `loss` are the short forms of `step` and `sequence_loss`: override one of each.
    """

    # If False, byte images arrive as floats under `network.subtract_background`:
    # 4 × (frame - mean frame). If True, observations arrive as the environment gave them.
    raw_observations = False

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        """Returns `params` and `statistics`."""
        return {}, {}

    def initial_state(self, batch: int, carried: dict[str, float]) -> Tree:
        """Returns the state of `batch` environments. `carried` is from `carry`, or empty."""
        return {}

    def carry(self, state: Tree) -> dict[str, float]:
        """Returns the part of the state that outlives episodes, to be saved with a policy."""
        return {}

    def step(
        self, params: Tree, statistics: Tree, state: Tree, arrival: Arrival
    ) -> tuple[jax.Array, Tree, Metrics]:
        """Returns the reward [B] for `arrival`, the new state and metrics [B]."""
        return self.reward(params, statistics, state, arrival.observation, arrival.first)

    def reward(
        self,
        params: Tree,
        statistics: Tree,
        state: Tree,
        observation: Tree,  # [B, ...]
        first: jax.Array,  # [B]
    ) -> tuple[jax.Array, Tree, Metrics]:
        """`step`, for a reward that needs only the observation."""
        return jnp.zeros(first.shape), state, {}

    def action_penalty(self, state: Tree) -> jax.Array | None:  # [B, A]
        """Returns how much to lower each action's value, in standard deviations over actions.

        It is given the state that `step` has just returned, and affects acting only.
        """
        return None

    def renew(self, params: Tree, statistics: Tree, state: Tree) -> Tree:
        """Returns the state made to agree with newer weights, such as a memory embedded again.

        A training actor calls it every `intrinsic.renewal_period` steps, and any other actor
        whenever it gets new weights. Both call it before their first step.
        """
        return state

    def revise(
        self,
        params: Tree,
        statistics: Tree,
        observation: Tree,  # [N, ...]
        stored: jax.Array,  # [N]; what `step` gave the actor, perhaps long ago.
    ) -> jax.Array:  # [N]
        """Returns the reward to learn from, if `intrinsic.recompute_lifelong` is on.

        Actors call it too, at each step, for first priorities.
        """
        return stored

    def revise_sequences(
        self,
        params: Tree,
        statistics: Tree,
        observation: Tree,  # [B, T, ...]
        steps: Step,  # [B, T]; its intrinsic reward is what `step` gave the actor.
    ) -> jax.Array:  # [B, T]
        """The learner's `revise`, for a reward that needs more than one observation."""
        flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), observation)
        stored = steps.intrinsic_reward
        return self.revise(params, statistics, flat, stored.ravel()).reshape(stored.shape)

    def sequence_loss(
        self, params: Tree, statistics: Tree, batch: Replayed
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        """Returns a scalar loss, the new statistics and scalar metrics."""
        return self.loss(params, statistics, batch.transitions)

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        """`sequence_loss`, for a reward that needs only a few transitions."""
        return jnp.zeros(()), (statistics, {})


def choose_transitions(
    observation: Tree,  # [B, T, ...]
    steps: Step,  # [T, B]
    key: jax.Array,
    count: int,
) -> Transitions:
    """Draws `count` positions of each sequence, uniformly."""
    length, batch = steps.first.shape
    times = jax.random.randint(key, (batch, count), 0, length - 1)

    def at(tree: Tree, offset: int = 0) -> Tree:  # [B, T, ...] -> [B * count, ...]
        take = jax.vmap(lambda sequence, t: sequence[t + offset])
        return jax.tree.map(lambda x: take(x, times).reshape(batch * count, *x.shape[2:]), tree)

    return Transitions(
        observation=at(observation),
        action=at(steps.action.T),
        next_observation=at(observation, offset=1),
        valid=at(is_transition(steps).T),
    )
