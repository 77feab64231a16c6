"""NovelD (Zhang et al. 2021): a reward for crossing from familiar states into novel ones.

Shapes: B environments, M slots of memory.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.intrinsic import IntrinsicReward, Transitions
from agent57_acme.algorithm.novelty.embedding import Encoder
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree

_TINY = 1e-12  # A norm has no gradient at 0.


class Visits(NamedTuple):
    """A ring of the different observations of this episode, for each environment."""

    hashes: jax.Array  # [B, M]
    stored: jax.Array  # [B]


class NovelD(IntrinsicReward):
    """Pays max(n(s') - α n(s), 0) on an episode's first visit to s', and 0 on later ones.

    The novelty n is the distance of a trained predictor from a fixed random network.
    """

    raw_observations = True  # Equal observations must stay equal while the statistics move.

    def __init__(
        self, spec: Spec, config: Config, alpha: float = 0.5, width: int = 64, capacity: int = 4096
    ) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self._spec, self._alpha, self._capacity = spec, alpha, capacity
        self._encoder = Encoder(spec, config, width)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        (predictor, inputs), (target, _) = map(self._encoder.init, jax.random.split(key))
        return predictor, {"target": target, "inputs": inputs}

    def initial_state(self, batch: int, carried: dict[str, float]) -> tuple[Tree, Visits]:
        visits = Visits(jnp.zeros((batch, self._capacity), jnp.uint32), jnp.zeros(batch, int))
        return self._spec.blank_observation(batch), visits

    def reward(
        self, params: Tree, statistics: Tree, state: Tree, observation: Tree, first: jax.Array
    ) -> tuple[jax.Array, Tree, Metrics]:
        previous, visits = state
        before, after = (self._novelty(params, statistics, x) for x in (previous, observation))
        is_new, visits = visit(visits, fingerprint(observation), first)
        reward = is_new * jnp.maximum(after - self._alpha * before, 0)
        return reward, (observation, visits), {"first_visits": is_new}

    def loss(
        self, params: Tree, statistics: Tree, transitions: Transitions
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        seen = transitions.next_observation
        statistics = statistics | {"inputs": self._encoder.update(statistics["inputs"], seen)}
        return self._novelty(params, statistics, seen).mean(), (statistics, {})

    def _novelty(self, params: Tree, statistics: Tree, observation: Tree) -> jax.Array:  # [N]
        predicted, target = (
            self._encoder.apply(weights, statistics["inputs"], observation)
            for weights in (params, statistics["target"])
        )
        return jnp.sqrt(jnp.sum((predicted - target) ** 2, axis=1) + _TINY)


def visit(visits: Visits, hashed: jax.Array, first: jax.Array) -> tuple[jax.Array, Visits]:  # [B]
    """Returns whether each observation is new to its episode, and stores those that are."""
    slots, stored = jnp.arange(visits.hashes.shape[1]), jnp.where(first, 0, visits.stored)
    is_new = ~jnp.any((visits.hashes == hashed[:, None]) & (slots < stored[:, None]), axis=1)
    is_written = is_new[:, None] & (slots == stored[:, None] % len(slots))
    return is_new, Visits(jnp.where(is_written, hashed[:, None], visits.hashes), stored + is_new)


def fingerprint(observation: Tree) -> jax.Array:  # [B, ...] -> [B] uint32
    """Hashes every bit of an observation, together with its position."""
    parts = [part.reshape(len(part), -1) for part in jax.tree.leaves(observation)]
    bits = jnp.concatenate([part.view(f"uint{8 * part.itemsize}") for part in parts], axis=1)
    salts = np.random.RandomState(0).randint(2**32, size=(2, bits.shape[1]), dtype=np.uint32)
    mixed = bits.astype(jnp.uint32) + salts[0]
    for _ in range(2):
        mixed = (mixed ^ (mixed >> 16)) * (salts[1] | 1)
    return jnp.sum(mixed ^ (mixed >> 16), axis=1)
