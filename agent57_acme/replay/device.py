"""Prioritised replay in the learner's own memory: a ring of blocks.

Blocks are numbered as they arrive, and block n lives in row n % rows. A sequence lives in the
row of its last block, and leaves replay when its first block is overwritten.
"""

import collections
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.steps import Array, Sequences
from agent57_acme.replay.layout import block_shapes
from agent57_acme.replay.protocols import Block, Sample

Submit = Callable[..., object]  # Given a function and its arguments, it makes or queues the call.


class Index(NamedTuple):
    """Which sequences the ring holds, and how they are sampled."""

    blocks: jax.Array  # [rows, blocks in a sequence]; the numbers of the sequence's blocks.
    priority: jax.Array  # [rows]
    weight: jax.Array  # [rows]; priority ** exponent, and 0 for a row that ends no sequence.
    key: jax.Array


class Segment(NamedTuple):
    """Consecutive blocks, with the sequences that end at them."""

    steps: Sequences  # [N, ...]
    blocks: Array  # [N, blocks in a sequence]
    priority: Array  # [N]; 0 for a block that ends no sequence.


def ring_rows(config: Config) -> int:
    """Returns the blocks that hold `replay.capacity`, or the run's whole budget if that is less."""
    replay, environments = config.replay, config.actor.count * config.actor.environments
    sequences = replay.max_sequences
    # First steps are stored but not counted, and at most every other step is one.
    if config.run.steps:
        sequences = min(sequences, 2 * config.run.steps // replay.block_length + environments)
    return sequences + (replay.sequence_blocks - 1) * environments + config.actor.environments


class DeviceReplay:
    def __init__(self, networks: Networks, rows: int, key: jax.Array) -> None:
        self._config, self._rows = networks.config, rows
        self.block_shapes, self._key = block_shapes(networks), np.asarray(key)
        self.storage = jax.tree.map(
            lambda part: jnp.zeros((rows, *part.shape), part.dtype), self.block_shapes
        )
        self.clear()

    def clear(self) -> None:
        rows, blocks = self._rows, self._config.replay.sequence_blocks
        self.index = Index(
            blocks=jnp.zeros((rows, blocks), jnp.int32),
            priority=jnp.zeros(rows),
            weight=jnp.zeros(rows),
            key=jnp.array(self._key),
        )
        self._written = self._inserted = 0

    @property
    def held(self) -> range:
        """The numbers of the blocks in the ring."""
        return range(max(self._written - self._rows, 0), self._written)

    @property
    def ready(self) -> bool:
        return self._inserted >= self._config.replay.min_sequences

    def make_writer(self, submit: Submit = lambda job, segment: job(segment)) -> "DeviceWriter":
        """A block counts towards `ready` at once, and is stored when `submit` runs the job."""
        return DeviceWriter(self, self._config.replay.sequence_blocks, submit)

    def sample(self) -> Sample | None:
        if not self.ready:
            return None
        key, sample = draw_sample(self.storage, self.index, self._config.learner.batch_size)
        self.index = self.index._replace(key=key)
        return sample

    def update_priorities(self, keys: Array, priorities: Array) -> None:
        exponent = self._config.replay.priority_exponent
        self.index = reweigh(self.index, keys, priorities, exponent)

    def number(self, block: Block, history: collections.deque[np.ndarray]) -> Segment:
        """Numbers `block`. `history` holds the numbers [B] of its writer's latest blocks."""
        count, replay = len(block.steps.packed_steps), self._config.replay
        history.append(np.arange(self._written, self._written + count, dtype=np.int32))
        if block.priority is None:
            blocks = np.stack([history[-1]] * replay.sequence_blocks, axis=1)
            priority = np.zeros(count, np.float32)
        else:
            blocks, priority = np.stack(history, axis=1), block.priority
            self._inserted += count
        self._written += count
        return Segment(block.steps, blocks, priority)

    def extend(self, segment: Segment) -> None:
        """Stores blocks whose numbers follow on from those held."""
        self._written += len(segment.blocks)
        self.store(segment)

    def store(self, segment: Segment) -> None:
        exponent = self._config.replay.priority_exponent
        if len(segment.blocks) > self._rows:
            segment = jax.tree.map(lambda x: x[-self._rows :], segment)
        self.storage, self.index = _append(self.storage, self.index, *segment, exponent)

    def segment(self, numbers: range) -> Segment:
        """Copies blocks to the host."""
        rows = np.array(numbers, np.int32) % self._rows
        return jax.tree.map(np.asarray, _read(self.storage, self.index, rows))

    def recount(self) -> int:
        """Returns the sequences held, and lets them count towards `replay.min_sequences`."""
        self._inserted = int(np.count_nonzero(self.index.weight))
        return self._inserted


class DeviceWriter:
    def __init__(self, replay: DeviceReplay, sequence_blocks: int, submit: Submit) -> None:
        self._replay, self._submit = replay, submit
        self._history: collections.deque[np.ndarray] = collections.deque(maxlen=sequence_blocks)

    def write(self, block: Block) -> None:
        self._submit(self._replay.store, self._replay.number(block, self._history))


@functools.partial(jax.jit, donate_argnums=(0, 1), static_argnums=5)
def _append(
    storage: Sequences,
    index: Index,
    steps: Sequences,  # [B, ...]
    blocks: jax.Array,  # [B, blocks in a sequence]
    priority: jax.Array,  # [B]
    exponent: float,
) -> tuple[Sequences, Index]:
    rows, written = blocks[:, -1] % len(index.weight), blocks[-1, -1] + 1
    storage = jax.tree.map(
        lambda ring, new: ring.at[rows].set(new, unique_indices=True), storage, steps
    )
    all_blocks = index.blocks.at[rows].set(blocks)
    weight = index.weight.at[rows].set(jnp.where(priority > 0, priority**exponent, 0))
    weight = jnp.where(all_blocks[:, 0] >= written - len(weight), weight, 0)
    priorities = index.priority.at[rows].set(priority)
    return storage, Index(all_blocks, priorities, weight, index.key)


@jax.jit
def _read(storage: Sequences, index: Index, rows: jax.Array) -> Segment:
    whole = Segment(storage, index.blocks, jnp.where(index.weight > 0, index.priority, 0))
    return jax.tree.map(lambda ring: ring[rows], whole)


@functools.partial(jax.jit, static_argnums=2)
def draw_sample(storage: Sequences, index: Index, batch: int) -> tuple[jax.Array, Sample]:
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
def reweigh(index: Index, keys: jax.Array, priorities: jax.Array, exponent: float) -> Index:
    rows = keys % len(index.weight)
    present = (index.blocks[rows, -1] == keys) & (index.weight[rows] > 0)
    rows = jnp.where(present, rows, len(index.weight))
    return index._replace(
        priority=index.priority.at[rows].set(priorities, mode="drop"),
        weight=index.weight.at[rows].set(priorities**exponent, mode="drop"),
    )
