"""A count-based bonus: --set intrinsic.reward=count_bonus:CountBonus intrinsic.options.bits=10"""

import jax
import jax.numpy as jnp

import agent57_acme as a57


class CountBonus(a57.IntrinsicReward):
    """Pays 1 / sqrt(visits), counting observations by the signs of a random projection."""

    def __init__(self, spec, config, bits=12):
        self._bits = bits

    def init(self, key):  # Nothing is trained by gradient. The counts are a statistic.
        return {}, {"counts": jnp.zeros(2**self._bits)}

    def reward(self, params, statistics, state, observation, first):
        visits = statistics["counts"][self._bucket(observation)]
        return 1 / jnp.sqrt(1 + visits), state, {"visits": visits}

    def loss(self, params, statistics, transitions):
        counts = statistics["counts"].at[self._bucket(transitions.next_observation)].add(1)
        return 0.0, ({"counts": counts}, {"buckets_seen": jnp.sum(counts > 0)})

    def _bucket(self, observation):  # [N, ...] -> [N]
        parts = [part.reshape(len(part), -1) for part in jax.tree.leaves(observation)]
        flat = jnp.concatenate(parts, axis=1, dtype=jnp.float32)
        projection = jax.random.normal(jax.random.PRNGKey(0), (flat.shape[1] + 1, self._bits))
        return (flat @ projection[1:] > projection[0]) @ 2 ** jnp.arange(self._bits)
