"""Collects an actor's steps into blocks, and gives each new sequence its first priority."""

import collections
import functools

import jax
import numpy as np

from agent57_acme.agent.protocols import Block, BlockWriter
from agent57_acme.algorithm.loss import first_priorities
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.steps import STEP_WIDTH, Sequences, Tree, unpack


class Recorder:
    def __init__(self, networks: Networks, environments: int, writer: BlockWriter) -> None:
        self._networks, self._writer = networks, writer
        self._replay = networks.config.replay
        self._shape = (environments, self._replay.block_length)
        self._recent: collections.deque[np.ndarray] = collections.deque(
            maxlen=self._replay.trained_blocks
        )
        self._blocks = self._time = 0

    def add_observation(self, observation: Tree, core_state: jax.Array) -> None:
        """Begins a step. `core_state` is from before it.

        A full block is written only now, so that its last action can still be corrected.
        """
        if self._time == self._replay.block_length:
            self._write()
        if self._time == 0:  # New arrays each time: the writer may keep the old ones.
            width = STEP_WIDTH + self._networks.q.streams * self._networks.spec.action_count + 1
            self._observations = self._networks.spec.blank_observation(*self._shape)
            self._rows = np.empty((*self._shape, width), np.float32)
            self._parts = jax.tree.leaves(self._observations)
            self._core_state = np.array(core_state)  # The next step overwrites it.
        for block, part in zip(self._parts, jax.tree.leaves(observation), strict=True):
            block[:, self._time] = part
        self._time += 1

    def set_outcome(self, rows: np.ndarray) -> None:
        """Completes the step with `rows` [B, ...]: the packed step, then its flat `Estimates`."""
        self._rows[:, self._time - 1] = rows[:, : self._rows.shape[-1]]

    def _write(self) -> None:
        if not np.isfinite(self._rows).all():
            raise FloatingPointError("An actor met a reward or a value that is not finite.")
        self._recent.append(self._rows)
        self._blocks, self._time = self._blocks + 1, 0
        priority = None
        if self._blocks >= self._replay.sequence_blocks:
            priority = _first_priorities(self._networks, np.concatenate(self._recent, axis=1))
        packed_steps = np.ascontiguousarray(self._rows[..., :STEP_WIDTH])
        self._writer.write(
            Block(Sequences(self._observations, packed_steps, self._core_state), priority)
        )


@functools.partial(jax.jit, static_argnums=0)
def _first_priorities(networks: Networks, rows: jax.Array) -> jax.Array:  # [B, T, ...] -> [B]
    q = rows[..., STEP_WIDTH:-1].reshape(*rows.shape[:2], networks.q.streams, -1).swapaxes(0, 1)
    steps = unpack(rows[..., :STEP_WIDTH])._replace(intrinsic_reward=rows[..., -1].T)
    return first_priorities(q, steps, networks.config)
