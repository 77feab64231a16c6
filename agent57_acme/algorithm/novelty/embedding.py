"""The product's encoder with its input normalisation, for a plug-in reward's own networks."""

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.algorithm.novelty.rnd import make_projection
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Tree
from agent57_acme.networks import inputs


class Encoder:
    """Turns observations into `width` numbers, with the layers that the Q networks begin with.

    It has weights and input statistics of its own. Keep the first in the reward's `params` to train
    them, or in its `statistics` to leave them random, and keep the second in its `statistics`.
    """

    def __init__(self, spec: Spec, config: Config, width: int) -> None:
        self._spec, self._network = spec, config.network
        self._projection = make_projection(spec, config, width)

    def init(self, key: jax.Array) -> tuple[hk.Params, Tree]:
        """Returns the weights and the input statistics."""
        params = self._projection.init(key, self._spec.blank_observation(1))
        moments = inputs.initial_statistics(self._spec, self._network)
        return params, {"moments": moments, "updates": jnp.zeros((), jnp.int32)}

    def apply(self, params: hk.Params, statistics: Tree, observation: Tree) -> jax.Array:
        """Turns [N, ...] into float32 [N, width]."""
        moments = statistics["moments"]
        plain = jax.tree.map(  # Without `raw_observations`, frames come as floats, less their mean.
            lambda given, centred: centred if given.dtype == jnp.uint8 else given,
            observation,
            inputs.subtract_background(moments, observation),
        )
        return self._projection.apply(params, inputs.standardise(self._spec, moments, plain))

    def update(self, statistics: Tree, observation: Tree) -> Tree:
        """Returns the input statistics, moved towards those of `observation` [N, ...]."""
        sequences, updates = jax.tree.map(lambda x: x[:, None], observation), statistics["updates"]
        moments = inputs.update_statistics(self._spec, statistics["moments"], sequences, updates)
        return {"moments": moments, "updates": updates + 1}
