"""NGU's episodic novelty (Badia et al. 2020): a kernel count over this episode's embeddings.

Shapes: B environments, D numbers in an embedding, M slots, k neighbours.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

_CLUSTER_DISTANCE = 0.008
_KERNEL_EPSILON = 1e-4
_PSEUDO_COUNT = 1e-3
_MAX_SIMILARITY = 8.0
# Caps the mean's count, so that the mean can follow a changing embedding.
_MAX_DISTANCE_COUNT = 1e5
_CPU_CHUNK = 256


class EpisodicMemory(NamedTuple):
    embeddings: jax.Array  # [B, D, M]; a ring. Slots come last, where a search vectorises.
    stored: jax.Array  # [B]; embeddings added in this episode.
    mean_distance: jax.Array  # [B]; outlives episodes.
    distance_count: jax.Array  # [B]


def empty_memory(batch: int, width: int, capacity: int) -> EpisodicMemory:
    return EpisodicMemory(
        embeddings=jnp.zeros((batch, width, capacity)),
        stored=jnp.zeros(batch, jnp.int32),
        mean_distance=jnp.zeros(batch),
        distance_count=jnp.zeros(batch),
    )


def episodic_reward(
    memory: EpisodicMemory,
    embedding: jax.Array,  # [B, D]
    first: jax.Array,  # [B]; empties that environment's memory.
    neighbours: int,
) -> tuple[jax.Array, EpisodicMemory]:  # [B]
    """Returns 1 / (sqrt(Σ kernel) + 0.001) over the nearest entries, and stores `embedding`."""
    batch, width, capacity = memory.embeddings.shape
    chex.assert_shape([embedding, first], [(batch, width), (batch,)])
    stored = jnp.where(first, 0, memory.stored)
    distances = _nearest(memory.embeddings, jnp.minimum(stored, capacity), embedding, neighbours)
    found = jnp.isfinite(distances)

    count = jnp.minimum(memory.distance_count + found.sum(axis=1), _MAX_DISTANCE_COUNT)
    excess = jnp.where(found, distances - memory.mean_distance[:, None], 0).sum(axis=1)
    mean = jnp.maximum(memory.mean_distance + excess / jnp.maximum(count, 1), 0)

    relative = distances / jnp.maximum(mean, jnp.finfo(jnp.float32).tiny)[:, None]
    kernel = _KERNEL_EPSILON / (jnp.maximum(relative - _CLUSTER_DISTANCE, 0) + _KERNEL_EPSILON)
    similarity = jnp.sqrt(kernel.sum(axis=1)) + _PSEUDO_COUNT
    reward = jnp.where((stored > 0) & (similarity <= _MAX_SIMILARITY), 1 / similarity, 0)

    # `reward < 0` is never true. It makes the write depend on the search, so that XLA updates the
    # memory in place. XLA also needs an index for every element.
    slot = jnp.where(reward < 0, 0, stored % capacity)
    elements = jnp.arange(batch)[:, None], jnp.arange(width), slot[:, None]
    embeddings = memory.embeddings.at[elements].set(embedding, unique_indices=True)
    return reward, EpisodicMemory(embeddings, stored + 1, mean, count)


def _nearest(
    embeddings: jax.Array,  # [B, D, M]
    filled: jax.Array,  # [B]
    query: jax.Array,  # [B, D]
    neighbours: int,
) -> jax.Array:  # [B, k]
    """Returns the smallest squared distances, and infinity for each that the memory lacks.

    A CPU searches only the chunks in use. On a GPU, searching all is faster than looping.
    """
    capacity = embeddings.shape[-1]
    chunk = min(capacity, _CPU_CHUNK) if jax.default_backend() == "cpu" else capacity

    def search(index: jax.Array | int) -> jax.Array:
        start = jnp.minimum(index * chunk, capacity - chunk)
        entries = jax.lax.dynamic_slice_in_dim(embeddings, start, chunk, axis=2)
        distances = jnp.sum((entries - query[..., None]) ** 2, axis=1)
        slots = start + jnp.arange(chunk)
        return jnp.where((slots >= index * chunk) & (slots < filled[:, None]), distances, jnp.inf)

    def smallest(distances: jax.Array) -> jax.Array:
        return -jax.lax.top_k(-distances, neighbours)[0]

    if chunk == capacity:
        return smallest(search(0))
    return jax.lax.fori_loop(
        0,
        (filled.max() + chunk - 1) // chunk,
        lambda index, best: smallest(jnp.concatenate([best, search(index)], axis=1)),
        jnp.full((len(query), neighbours), jnp.inf),
    )
