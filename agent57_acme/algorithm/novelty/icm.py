"""The intrinsic curiosity module (Pathak et al. 2017)."""

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import Arrival, IntrinsicReward, Transitions
from agent57_acme.algorithm.novelty.embedding import Encoder
from agent57_acme.algorithm.novelty.ngu import action_loss
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree


class ICM(IntrinsicReward):
    """Pays ½ ‖f(φ(s), a) - φ(s')‖², the error of a forward model f in an embedding φ.

    The loss is β times that error, plus 1 - β times the cross-entropy of an inverse model that
    tells a from φ(s) and φ(s'). Both parts train φ, as in the authors' code.
    """

    raw_observations = True

    def __init__(self, spec: Spec, config: Config, beta: float = 0.2, width: int = 64) -> None:
        if not 0 <= beta <= 1:
            raise ValueError(f"beta must be from 0 to 1, not {beta}")
        self._spec, self._beta, self._width = spec, beta, width
        self._encoder, hidden = Encoder(spec, config, width), config.intrinsic.classifier_width
        self._inverse, self._forward = _mlp(hidden, spec.action_count), _mlp(hidden, width)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        keys, width = jax.random.split(key, 3), self._width
        encoder, statistics = self._encoder.init(keys[0])
        inverse = self._inverse.init(keys[1], jnp.zeros((1, 2 * width)))
        forward = self._forward.init(keys[2], jnp.zeros((1, width + self._spec.action_count)))
        return {"encoder": encoder, "inverse": inverse, "forward": forward}, statistics

    def initial_state(self, batch: int, carried: dict[str, float]) -> Tree:
        return self._spec.blank_observation(batch)  # The previous observation.

    def step(
        self, params: Tree, statistics: Tree, state: Tree, arrival: Arrival
    ) -> tuple[jax.Array, Tree, Metrics]:
        before, after = self._embed(params, statistics, state, arrival.observation)
        return self._error(params, before, arrival.previous_action, after), arrival.observation, {}

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        observation, action, next_observation, valid = transitions
        statistics = self._encoder.update(statistics, observation)
        before, after = self._embed(params, statistics, observation, next_observation)
        logits = self._inverse.apply(params["inverse"], jnp.concatenate([before, after], axis=1))
        inverse_loss, metrics = action_loss(logits, transitions)
        errors = self._error(params, before, action, after)
        forward_loss = jnp.sum(valid * errors) / jnp.maximum(valid.sum(), 1)
        loss = (1 - self._beta) * inverse_loss + self._beta * forward_loss
        return loss, (statistics, metrics | {"forward_loss": forward_loss})

    def _embed(self, params: Tree, statistics: Tree, *observations: Tree) -> list[jax.Array]:
        return [self._encoder.apply(params["encoder"], statistics, x) for x in observations]

    def _error(
        self, params: Tree, before: jax.Array, action: jax.Array, after: jax.Array
    ) -> jax.Array:  # [N]
        inputs = jnp.concatenate([before, jax.nn.one_hot(action, self._spec.action_count)], axis=1)
        return 0.5 * jnp.sum((self._forward.apply(params["forward"], inputs) - after) ** 2, axis=1)


def _mlp(*widths: int) -> hk.Transformed:
    return hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP(widths)(x)))
