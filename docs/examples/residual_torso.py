"""A Haiku torso: --set network.torso=residual_torso:ResidualTorso network.torso_options.width=32"""

import haiku as hk
import jax
import jax.numpy as jnp


class ResidualTorso(hk.Module):
    def __init__(self, spec, config, width=64):
        super().__init__()
        self._width = width

    def __call__(self, observation):  # [N, ...] -> [N, width], and optional metrics.
        hidden = hk.Linear(self._width)(hk.Flatten()(observation.astype(jnp.float32)))
        hidden = jax.nn.relu(hidden + hk.nets.MLP([self._width] * 2)(jax.nn.relu(hidden)))
        return hidden, {"active_units": hidden > 0}
