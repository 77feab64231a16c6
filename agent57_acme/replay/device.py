"""Prioritised replay in the learner's own memory: a ring of blocks.

Blocks are numbered as they arrive, and block n lives in row n % rows. A sequence lives in the
row of its last block, and leaves replay when its first block is overwritten.
"""

import collections
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.protocols import Block, Sample
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.steps import Array, Sequences
from agent57_acme.config import Config
from agent57_acme.replay.layout import block_shapes


class _Index(NamedTuple):
    blocks: jax.Array  # [rows, blocks in a sequence]; the numbers of the sequence's blocks.
    weight: jax.Array  # [rows]; priority ** exponent, and 0 for a row that ends no sequence.
    written: jax.Array  # Blocks so far.
    key: jax.Array


def ring_rows(config: Config) -> int:
    """Returns the blocks that hold `replay.capacity`, or the run's whole budget if that is less."""
    replay, environments = config.replay, config.actor.count * config.actor.environments
    sequences = replay.max_sequences
    if config.run.steps:  # At worst, every other step is the first of an episode and is free.
        sequences = min(sequences, 2 * config.run.steps // replay.block_length + environments)
    return sequences + (replay.sequence_blocks - 1) * environments + config.actor.environments


class DeviceReplay:
    def __init__(self, networks: Networks, rows: int, key: jax.Array) -> None:
        self._config, self._rows = networks.config, rows
        self._storage = jax.tree.map(
            lambda part: jnp.zeros((rows, *part.shape), part.dtype), block_shapes(networks)
        )
        blocks = jnp.zeros((rows, self._config.replay.sequence_blocks), jnp.int32)
        self._index = _Index(blocks, jnp.zeros(rows), jnp.zeros((), jnp.int32), key)
        self._written = self._inserted = 0

    @property
    def ready(self) -> bool:
        return self._inserted >= self._config.replay.min_sequences

    def make_writer(self) -> "DeviceWriter":
        return DeviceWriter(self, self._config.replay.sequence_blocks)

    def sample(self) -> Sample | None:
        if not self.ready:
            return None
        key, sample = _sample(self._storage, self._index, self._config.learner.batch_size)
        self._index = self._index._replace(key=key)
        return sample

    def update_priorities(self, keys: Array, priorities: Array) -> None:
        exponent = self._config.replay.priority_exponent
        self._index = _reweigh(self._index, keys, priorities, exponent)

    def append(self, block: Block, history: collections.deque[np.ndarray]) -> None:
        """Stores `block`. `history` holds the numbers [B] of its writer's latest blocks."""
        count, replay = len(block.steps.packed_steps), self._config.replay
        history.append(np.arange(self._written, self._written + count, dtype=np.int32))
        self._written += count
        if block.priority is None:
            blocks = np.stack([history[-1]] * replay.sequence_blocks, axis=1)
            priority = np.zeros(count, np.float32)
        else:
            blocks, priority = np.stack(history, axis=1), block.priority
            self._inserted += count
        self._storage, self._index = _append(
            self._storage, self._index, block.steps, blocks, priority, replay.priority_exponent
        )


class DeviceWriter:
    def __init__(self, replay: DeviceReplay, sequence_blocks: int) -> None:
        self._replay = replay
        self._history: collections.deque[np.ndarray] = collections.deque(maxlen=sequence_blocks)

    def write(self, block: Block) -> None:
        self._replay.append(block, self._history)


@functools.partial(jax.jit, donate_argnums=(0, 1), static_argnums=5)
def _append(
    storage: Sequences,
    index: _Index,
    steps: Sequences,  # [B, ...]
    blocks: jax.Array,  # [B, blocks in a sequence]
    priority: jax.Array,  # [B]
    exponent: float,
) -> tuple[Sequences, _Index]:
    rows, written = blocks[:, -1] % len(index.weight), index.written + len(blocks)
    storage = jax.tree.map(
        lambda ring, new: ring.at[rows].set(new, unique_indices=True), storage, steps
    )
    all_blocks = index.blocks.at[rows].set(blocks)
    weight = index.weight.at[rows].set(jnp.where(priority > 0, priority**exponent, 0))
    weight = jnp.where(all_blocks[:, 0] >= written - len(weight), weight, 0)
    return storage, _Index(all_blocks, weight, written, index.key)


@functools.partial(jax.jit, static_argnums=2)
def _sample(storage: Sequences, index: _Index, batch: int) -> tuple[jax.Array, Sample]:
    key, draw_key = jax.random.split(index.key)
    cumulative = jnp.cumsum(index.weight)
    points = jax.random.uniform(draw_key, (batch,)) * cumulative[-1]
    chosen = jnp.searchsorted(cumulative, points, side="right", method="scan_unrolled")
    # Rounding in the sum can land on a row of no weight, or past the end.
    chosen = jnp.minimum(chosen, len(cumulative) - 1)
    chosen = jnp.where(index.weight[chosen] > 0, chosen, index.weight.argmax())
    blocks = index.blocks[chosen]
    rows = blocks % len(index.weight)

    def joined(ring: jax.Array) -> jax.Array:
        return ring[rows].reshape(batch, -1, *ring.shape[2:])

    sequences = Sequences(
        observation=jax.tree.map(joined, storage.observation),
        packed_steps=joined(storage.packed_steps),
        core_state=storage.core_state[rows[:, 0]],
    )
    return key, Sample(sequences, index.weight[chosen] / cumulative[-1], blocks[:, -1])


@functools.partial(jax.jit, donate_argnums=0, static_argnums=3)
def _reweigh(index: _Index, keys: jax.Array, priorities: jax.Array, exponent: float) -> _Index:
    rows = keys % len(index.weight)
    present = (index.blocks[rows, -1] == keys) & (index.weight[rows] > 0)
    rows = jnp.where(present, rows, len(index.weight))
    return index._replace(weight=index.weight.at[rows].set(priorities**exponent, mode="drop"))
