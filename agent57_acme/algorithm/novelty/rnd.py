"""Lifelong novelty by random network distillation (Burda et al. 2019)."""

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import IntrinsicReward, Transitions
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree
from agent57_acme.networks.encoder import parameters_follow_inputs
from agent57_acme.networks.torso import torso

_DECAY = 0.99
_MIN_STD = 1e-12


def make_projection(spec: Spec, config: Config, width: int) -> hk.Transformed:
    """Returns a network from observations [N, ...] to float32 [N, width]."""

    def project(observation: Tree) -> jax.Array:
        with parameters_follow_inputs():
            features, _ = torso(observation, spec, config)
            return hk.Linear(width, name="output")(features.astype(jnp.float32))

    return hk.without_apply_rng(hk.transform(project))


class RandomDistillation(IntrinsicReward):
    """Rewards the predictor's error, divided by that error's running standard deviation."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self._example = spec.blank_observation(1)
        self._network = make_projection(spec, config, config.intrinsic.rnd_width)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        predictor, target = (self._network.init(k, self._example) for k in jax.random.split(key))
        averages = {name: jnp.zeros(()) for name in ("mean", "std", "weight")}
        return predictor, {"target": target, **averages}

    def reward(
        self, params: Tree, statistics: Tree, state: Tree, observation: Tree, first: jax.Array
    ) -> tuple[jax.Array, Tree, Metrics]:
        return _in_deviations(self._error(params, statistics, observation), statistics), state, {}

    def revise(
        self, params: Tree, statistics: Tree, observation: Tree, stored: jax.Array
    ) -> jax.Array:
        return _in_deviations(self._error(params, statistics, observation), statistics)

    def multiplier(self, params: Tree, statistics: Tree, observation: Tree) -> jax.Array:  # [B]
        """Returns α = 1 + (error - mean) / std, and 1 before the first update."""
        error = self._error(params, statistics, observation)
        return 1 + _in_deviations(error - statistics["mean"], statistics)

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        error = self._error(params, statistics, transitions.next_observation)
        # Dividing by the weight so far keeps early averages from leaning towards zero.
        weight = _DECAY * statistics["weight"] + (1 - _DECAY)
        averages = {
            name: statistics[name] + (1 - _DECAY) / weight * (value - statistics[name])
            for name, value in (("mean", error.mean()), ("std", error.std()))
        }
        statistics = {**statistics, **averages, "weight": weight}
        return error.mean(), (statistics, {"rnd_error": error.mean()})

    def _error(self, params: Tree, statistics: Tree, observation: Tree) -> jax.Array:  # [N]
        target = self._network.apply(statistics["target"], observation)
        return jnp.sum((self._network.apply(params, observation) - target) ** 2, axis=-1)


def _in_deviations(x: jax.Array, statistics: Tree) -> jax.Array:
    """Returns x / std, or 0 while no spread has been seen, as on a constant screen."""
    spread = statistics["std"] > jnp.maximum(1e-4 * statistics["mean"], _MIN_STD)
    return jnp.where(spread, x / jnp.maximum(statistics["std"], _MIN_STD), 0)
