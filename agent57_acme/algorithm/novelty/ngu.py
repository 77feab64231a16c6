"""Never Give Up's reward (Badia et al. 2020): episodic novelty, scaled by lifelong novelty."""

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax

from agent57_acme.algorithm.intrinsic import IntrinsicReward, Transitions
from agent57_acme.algorithm.novelty.episodic import EpisodicMemory, empty_memory, episodic_reward
from agent57_acme.algorithm.novelty.rnd import RandomDistillation, make_projection
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree

_CARRIED = ("mean_distance", "distance_count")


class NeverGiveUp(IntrinsicReward):
    """The embedding learns to tell the action between two frames, and so ignores the rest."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self._spec, self._config = spec, config.intrinsic
        self._lifelong = RandomDistillation(spec, config)
        self._embedding = make_projection(spec, config, config.intrinsic.embedding_width)
        self._classifier = make_classifier(spec, config)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        keys = jax.random.split(key, 3)
        predictor, statistics = self._lifelong.init(keys[0])
        pair = jnp.zeros((1, 2 * self._config.embedding_width))
        params = {
            "predictor": predictor,
            "embedding": self._embedding.init(keys[1], self._spec.blank_observation(1)),
            "classifier": self._classifier.init(keys[2], pair),
        }
        # Kept as statistics, so that no gradient or L2 penalty changes it.
        if not self._config.learn_embedding:
            statistics["embedding"] = params.pop("embedding")
        return params, statistics

    def initial_state(self, batch: int, carried: dict[str, float]) -> EpisodicMemory:
        memory = empty_memory(batch, self._config.embedding_width, self._config.memory_capacity)
        return memory._replace(
            **{name: jnp.full(batch, carried.get(name, 0), jnp.float32) for name in _CARRIED}
        )

    def carry(self, state: EpisodicMemory) -> dict[str, float]:
        return {name: float(np.array(getattr(state, name)).mean()) for name in _CARRIED}

    def reward(
        self, params: Tree, statistics: Tree, state: Tree, observation: Tree, first: jax.Array
    ) -> tuple[jax.Array, Tree, Metrics]:
        embedding = self._embed(params, statistics, observation)
        episodic, state = episodic_reward(state, embedding, first, self._config.neighbours)
        lifelong = self._multiplier(params, statistics, observation)
        metrics = {"episodic_novelty": episodic, "lifelong_novelty": lifelong}
        return episodic * (1 if self._config.recompute_lifelong else lifelong), state, metrics

    def revise(
        self, params: Tree, statistics: Tree, observation: Tree, stored: jax.Array
    ) -> jax.Array:
        return stored * self._multiplier(params, statistics, observation)

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        rnd_loss, (statistics, metrics) = self._lifelong.loss(
            params["predictor"], statistics, transitions
        )
        pair = [
            self._embed(params, statistics, observation)
            for observation in (transitions.observation, transitions.next_observation)
        ]
        logits = self._classifier.apply(params["classifier"], jnp.concatenate(pair, axis=-1))
        loss, action_metrics = action_loss(logits, transitions)
        return rnd_loss + loss, (statistics, metrics | action_metrics)

    def _embed(self, params: Tree, statistics: Tree, observation: Tree) -> jax.Array:
        home = params if self._config.learn_embedding else statistics
        return self._embedding.apply(home["embedding"], observation)

    def _multiplier(self, params: Tree, statistics: Tree, observation: Tree) -> jax.Array:
        alpha = self._lifelong.multiplier(params["predictor"], statistics, observation)
        return jnp.clip(alpha, 1, self._config.max_lifelong)


def make_classifier(spec: Spec, config: Config) -> hk.Transformed:
    """Returns a network from features of two embeddings to the logits of the action between."""
    widths = [config.intrinsic.classifier_width, spec.action_count]
    return hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP(widths)(x)))


def action_loss(
    logits: jax.Array,  # [N, A]
    transitions: Transitions,
    weight: jax.Array | int = 1,  # [N]; how many times each transition counts.
) -> tuple[jax.Array, Metrics]:
    """Returns the mean cross-entropy of `logits` over the valid transitions."""
    counted = weight * transitions.valid
    weight = counted / jnp.maximum(counted.sum(), 1)
    surprise = optax.softmax_cross_entropy_with_integer_labels(logits, transitions.action)
    loss = jnp.sum(weight * surprise)
    accuracy = jnp.sum(weight * (logits.argmax(axis=-1) == transitions.action))
    return loss, {"action_loss": loss, "action_accuracy": accuracy}
