"""Exploration via elliptical episodic bonuses (Henaff et al. 2022).

Shapes: B environments, D numbers in an embedding.
"""

from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import IntrinsicReward, Transitions
from agent57_acme.algorithm.novelty.embedding import Encoder
from agent57_acme.algorithm.novelty.ngu import action_loss
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree


class E3B(IntrinsicReward):
    """Pays φᵀ C⁻¹ φ, where C is `ridge` × I plus the sum of φ φᵀ over the episode so far.

    The embedding φ learns to tell the action between two observations.
    """

    raw_observations = True

    def __init__(self, spec: Spec, config: Config, ridge: float = 0.1, width: int = 64) -> None:
        if not ridge > 0:
            raise ValueError(f"ridge must be above 0, not {ridge}")
        self._ridge, self._width, self._encoder = ridge, width, Encoder(spec, config, width)
        layers = [config.intrinsic.classifier_width, spec.action_count]
        self._inverse: Any = hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP(layers)(x)))

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        encoder_key, inverse_key = jax.random.split(key)
        encoder, statistics = self._encoder.init(encoder_key)
        inverse = self._inverse.init(inverse_key, jnp.zeros((1, 2 * self._width)))
        return {"encoder": encoder, "inverse": inverse}, statistics

    def initial_state(self, batch: int, carried: dict[str, float]) -> jax.Array:  # [B, D, D]
        return jnp.tile(jnp.eye(self._width) * self._ridge**-0.5, (batch, 1, 1))

    def reward(
        self, params: Tree, statistics: Tree, state: Tree, observation: Tree, first: jax.Array
    ) -> tuple[jax.Array, Tree, Metrics]:
        root = jnp.where(first[:, None, None], self.initial_state(1, {}), state)
        embedding = self._encoder.apply(params["encoder"], statistics, observation)
        return *elliptical_bonus(root, embedding), {}

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        statistics = self._encoder.update(statistics, transitions.observation)
        pair = [
            self._encoder.apply(params["encoder"], statistics, observation)
            for observation in (transitions.observation, transitions.next_observation)
        ]
        logits = self._inverse.apply(params["inverse"], jnp.concatenate(pair, axis=1))
        loss, metrics = action_loss(logits, transitions)
        return loss, (statistics, metrics)


def elliptical_bonus(
    root: jax.Array,  # [B, D, D]; S, such that S Sᵀ = C⁻¹.
    embedding: jax.Array,  # [B, D]
) -> tuple[jax.Array, jax.Array]:  # [B], [B, D, D]
    """Returns φᵀ C⁻¹ φ, and the root for C + φ φᵀ.

    This is the paper's Sherman-Morrison update, made on a square root of C⁻¹ so that rounding
    cannot turn the bonus negative in a long episode.
    """
    projected = jnp.sum(root * embedding[:, :, None], axis=1)
    bonus = jnp.sum(projected**2, axis=1)
    gain = jnp.sum(root * projected[:, None], axis=2) / (1 + bonus + jnp.sqrt(1 + bonus))[:, None]
    return bonus, root - gain[:, :, None] * projected[:, None]
