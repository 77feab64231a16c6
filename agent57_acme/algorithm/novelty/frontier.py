"""The intrinsic reward of `fast`: distance from the episode so far, plus rare changes.

It also steers the choice of action. The episodic memory tells which actions were already taken in
the present place, and those are avoided. Explorers favour actions that the run has not yet tried.

Shapes: B environments, M slots of memory, D numbers in an embedding, A actions, N transitions.
"""

from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
from dm_env import specs

from agent57_acme.algorithm.intrinsic import Arrival, IntrinsicReward, Replayed
from agent57_acme.algorithm.novelty.levels import Features
from agent57_acme.algorithm.novelty.ngu import action_loss, make_classifier
from agent57_acme.algorithm.novelty.rare_changes import EpisodeEvents, RareChanges
from agent57_acme.algorithm.novelty.rare_effects import (
    effect_weights,
    initial_shares,
    update_shares,
)
from agent57_acme.algorithm.novelty.rnd import make_projection
from agent57_acme.algorithm.novelty.untried_actions import ActionCounts
from agent57_acme.algorithm.policy import beta_of
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec, is_atari_stack
from agent57_acme.environments.steps import Metrics, Step, Tree
from agent57_acme.networks.inputs import (
    InputStatistics,
    averaging_rate,
    initial_statistics,
    standardise,
    subtract_background,
    update_statistics,
)

_MAX_ARM_0_PENALTY = 1.5  # One action that alone is best leads by at least 2 deviations.
_MAX_DISTANCE = 2.0  # In typical steps.
_STEP_GAIN = 3.0  # A smooth embedding's steps are short, so the classifier sees them enlarged.
_STEP_LENGTH_RATE = 0.05
_STILL = 0.03  # A step shorter than this share of the mean one counts as standing still.
_TINY = 1e-6


class Embedder(NamedTuple):
    """All that decides where an observation is embedded, and how far apart two places are."""

    params: hk.Params
    inputs: InputStatistics
    step_length: jax.Array


class Memory(NamedTuple):
    """A ring of this episode's steps, for each environment."""

    observations: Tree  # [B, M, ...]; kept so that newer weights can embed them again.
    embeddings: jax.Array  # [B, D, M]; slots come last, where a search vectorises.
    actions: jax.Array  # [B, M]; the action taken from each entry.
    stored: jax.Array  # [B]; entries added in this episode.


class FrontierState(NamedTuple):
    embedder: Embedder  # The one that made `memory.embeddings`. It lags behind the learner's.
    memory: Memory
    events: EpisodeEvents
    penalty: jax.Array  # [B, A]; for the next choice of action.


class Frontier(IntrinsicReward):
    raw_observations = True

    def __init__(self, spec: Spec, config: Config) -> None:
        self._newest_frame = config.intrinsic.newest_frame and is_atari_stack(spec, config.env)
        if self._newest_frame:
            frame = specs.Array((*spec.observations.shape[:2], 1), spec.observations.dtype)
            spec = spec._replace(observations=frame)
        self._spec, self._network, self._config = spec, config.network, config.intrinsic
        self._projection = make_projection(spec, config, config.intrinsic.embedding_width)
        self._classifier = make_classifier(spec, config)
        features = Features(spec, config)
        self._changes, self._arms = RareChanges(features), config.arms
        self._tried = ActionCounts(features, spec.action_count)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        embedding_key, classifier_key = jax.random.split(key)
        pair = jnp.zeros((1, 2 * self._config.embedding_width))
        params = {
            "embedding": self._projection.init(embedding_key, self._spec.blank_observation(1)),
            "classifier": self._classifier.init(classifier_key, pair),
        }
        statistics = {
            "inputs": initial_statistics(self._spec, self._network),
            "step_length": jnp.zeros(()),
            "events": self._changes.initial_counts(),
            "actions": initial_shares(self._spec.action_count),
            "tried": self._tried.initial_table(),
        }
        if not self._config.learn_embedding:  # Out of reach of gradients and of weight decay.
            statistics["embedding"] = params.pop("embedding")
        return params, statistics

    def initial_state(self, batch: int, carried: dict[str, float]) -> FrontierState:
        slots = self._config.memory_capacity
        shapes = jax.eval_shape(lambda: self._embedder(*self.init(jax.random.PRNGKey(0))))
        memory = Memory(
            observations=jax.tree.map(jnp.asarray, self._spec.blank_observation(batch, slots)),
            embeddings=jnp.zeros((batch, self._config.embedding_width, slots)),
            actions=jnp.zeros((batch, slots), jnp.int32),
            stored=jnp.zeros(batch, jnp.int32),
        )
        return FrontierState(
            embedder=jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes),
            memory=memory,
            events=self._changes.new_episodes(batch),
            penalty=jnp.zeros((batch, self._spec.action_count)),
        )

    def step(
        self, params: Tree, statistics: Tree, state: FrontierState, arrival: Arrival
    ) -> tuple[jax.Array, FrontierState, Metrics]:
        observation, first, config = self._shown(arrival.observation), arrival.first, self._config
        embedding = self._embed(state.embedder, observation)
        memory = note_action(state.memory, arrival.previous_action, first)
        distances = memory_distances(memory, embedding) / (state.embedder.step_length + _TINY)
        same_place = distances <= config.place_radius
        repeats = count_actions(memory.actions, same_place, self._spec.action_count)
        distance = jnp.minimum(distances.min(axis=1), _MAX_DISTANCE)
        memory = remember(memory, observation, embedding, after=distance)

        surprise, events = self._changes.reward(
            statistics["events"], state.events, observation, first
        )
        metrics = {
            "episodic_novelty": jnp.where(first, 0, distance),
            "lifelong_novelty": jnp.where(first, 0, surprise),
            "new_share": 1.0 - same_place.any(axis=1),
        }
        weights = effect_weights(statistics["actions"], config.rare_effect_power)
        weight = weights[arrival.previous_action]
        # Otherwise a little noise would pay richly for an action that never does anything.
        weight = jnp.where(same_place.any(axis=1), jnp.minimum(weight, 1), weight)
        reward = weight * distance + config.rare_change_weight * surprise
        is_noise = self._changes.steadiness(statistics["events"]) < 1
        optimism = self._tried.optimism(statistics["tried"], events.levels, is_noise)
        # Counts lag behind play, so without chance one of two untried actions would get every try.
        optimism *= jax.random.uniform(arrival.key, optimism.shape, maxval=2)
        penalty = self._penalty(arrival.arm, repeats, optimism)
        return reward, FrontierState(state.embedder, memory, events, penalty), metrics

    def action_penalty(self, state: FrontierState) -> jax.Array:
        return state.penalty

    def renew(self, params: Tree, statistics: Tree, state: FrontierState) -> FrontierState:
        """Embeds the memories again, since old embeddings would make every place look new."""
        embedder = self._embedder(params, statistics)
        embeddings = jax.lax.map(
            lambda observations: self._embed(embedder, observations).T, state.memory.observations
        )
        memory = state.memory._replace(embeddings=embeddings)
        return state._replace(embedder=embedder, memory=memory)

    def revise_sequences(
        self, params: Tree, statistics: Tree, observation: Tree, steps: Step
    ) -> jax.Array:
        """Cuts each reward to the most that its step could earn now.

        Otherwise replay would go on drawing the explorer to changes that have become common.
        """
        config, stored = self._config, steps.intrinsic_reward
        weights = effect_weights(statistics["actions"], config.rare_effect_power)
        surprise = self._changes.most_reward(statistics["events"], self._shown(observation))
        most = _MAX_DISTANCE * weights[steps.action[:, :-1]] + config.rare_change_weight * surprise
        return stored.at[:, 1:].min(most)

    def sequence_loss(
        self, params: Tree, statistics: Tree, batch: Replayed
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        """Trains the embedding to tell the action between two observations, in short steps."""
        transitions, counts = batch.transitions, statistics["events"]
        before, after = map(self._shown, (transitions.observation, transitions.next_observation))
        pairs = jax.tree.map(lambda *pair: jnp.stack(pair, axis=1), before, after)
        inputs = update_statistics(self._spec, statistics["inputs"], pairs, counts.updates)
        embedder = self._embedder(params, statistics)._replace(inputs=inputs)
        both = jax.tree.map(lambda *pair: jnp.concatenate(pair), before, after)
        start, end = jnp.split(self._embed(embedder, both), 2)

        # Dividing by each sequence's chance undoes replay's taste for surprising ones.
        weight = jnp.repeat(1 / batch.probability, self._config.transitions)
        weight = transitions.valid * weight / weight.mean()
        features = jnp.concatenate([start, _STEP_GAIN * (end - start)], axis=1)
        logits = self._classifier.apply(params["classifier"], features)
        loss, metrics = action_loss(logits, transitions, weight)
        lengths = transitions.valid * jnp.sqrt(jnp.sum((end - start) ** 2, axis=1) + _TINY)
        roughness = lengths.mean() / jnp.sqrt(start.var(axis=0).sum() + _TINY)

        rate = averaging_rate(counts.updates, _STEP_LENGTH_RATE)
        length = statistics["step_length"]
        moved = lengths > self._config.place_radius * length
        levels = self._changes.levels(counts, before)
        statistics = statistics | {
            "tried": self._tried.add(statistics["tried"], levels, transitions.action, weight),
            "inputs": inputs,
            "step_length": length + rate * (typical_length(lengths) - length),
            "events": self._changes.count(counts, before, after, transitions.action, weight),
            "actions": update_shares(
                statistics["actions"], transitions.action, moved, weight, counts.updates
            ),
        }
        return loss + self._config.smoothness * roughness, (statistics, metrics)

    def _penalty(
        self,
        arm: jax.Array,  # [B]
        repeats: jax.Array,  # [B, A]; how often each action has been taken in this place.
        optimism: jax.Array,  # [B, A]; near 1 for an action that the run has not tried here.
    ) -> jax.Array:  # [B, A]
        config = self._config
        exploration = beta_of(arm, self._arms)[:, None] / (self._arms.beta_max or 1)
        avoidance = config.avoid_repeats * repeats
        gentle = jnp.minimum(config.arm_0_avoidance * avoidance, _MAX_ARM_0_PENALTY)
        bonus = config.untried_bonus * exploration * optimism
        return jnp.where(exploration > 0, avoidance, gentle) - bonus

    def _shown(self, observation: Tree) -> Tree:
        """A stack shows the last move, so an old place entered in a new way would look new."""
        return observation[..., -1:] if self._newest_frame else observation

    def _embedder(self, params: Tree, statistics: Tree) -> Embedder:
        home = params if self._config.learn_embedding else statistics
        return Embedder(home["embedding"], statistics["inputs"], statistics["step_length"])

    def _embed(self, embedder: Embedder, observation: Tree) -> jax.Array:  # [N, ...] -> [N, D]
        plain = subtract_background(embedder.inputs, observation)
        normalised = standardise(self._spec, embedder.inputs, plain)
        return self._projection.apply(embedder.params, normalised)


def typical_length(lengths: jax.Array) -> jax.Array:  # [N] -> []
    """Returns the median of `lengths`, leaving out the steps that hardly move."""
    still = jnp.sum(lengths < _STILL * lengths.mean())
    return jnp.sort(lengths)[(still + len(lengths)) // 2]


def note_action(memory: Memory, previous_action: jax.Array, first: jax.Array) -> Memory:  # [B]
    """Completes the newest entry with its action, and empties the memories of new episodes."""
    slots = jnp.arange(memory.actions.shape[1])
    is_newest = slots == (memory.stored[:, None] - 1) % len(slots)
    return memory._replace(
        actions=jnp.where(is_newest, previous_action[:, None], memory.actions),
        stored=jnp.where(first, 0, memory.stored),
    )


def memory_distances(memory: Memory, embedding: jax.Array) -> jax.Array:  # [B, D] -> [B, M]
    """Returns the distance to each entry, and infinity for the slots that are not in use."""
    distances = jnp.sqrt(jnp.sum((memory.embeddings - embedding[..., None]) ** 2, axis=1))
    return jnp.where(jnp.arange(distances.shape[1]) < memory.stored[:, None], distances, jnp.inf)


def count_actions(
    actions: jax.Array,  # [B, M]
    counted: jax.Array,  # [B, M] bool
    action_count: int,
) -> jax.Array:  # [B, A]
    matches = jnp.where(counted, actions, -1)[:, None] == jnp.arange(action_count)[:, None]
    return matches.sum(axis=2, dtype=jnp.float32)


def remember(memory: Memory, observation: Tree, embedding: jax.Array, after: jax.Array) -> Memory:
    """Stores one entry for each environment, over the oldest if the ring is full.

    `after` [B] is a result of the search, and never negative. Making the write depend on it lets
    XLA update the memory in place.
    """
    batch, width, slots = memory.embeddings.shape
    rows, slot = jnp.arange(batch), jnp.where(after < 0, 0, memory.stored % slots)
    elements = rows[:, None], jnp.arange(width), slot[:, None]
    return memory._replace(
        observations=jax.tree.map(
            lambda ring, part: ring.at[rows, slot].set(part, unique_indices=True),
            memory.observations,
            observation,
        ),
        embeddings=memory.embeddings.at[elements].set(embedding, unique_indices=True),
        stored=memory.stored + 1,
    )
