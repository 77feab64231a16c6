"""Collects an actor's steps into blocks, and gives each new sequence its first priority."""

import collections
import functools

import jax
import numpy as np

from agent57_acme.agent.protocols import Block, BlockWriter
from agent57_acme.agent.rows import RowLayout
from agent57_acme.algorithm.loss import first_priorities
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.steps import Sequences, Tree, columns, unpack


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
            self._observations = self._networks.spec.blank_observation(*self._shape)
            self._rows: dict[int, np.ndarray] = {}  # By time.
            self._parts = jax.tree.leaves(self._observations)
            self._core_state = np.array(core_state)  # The next step overwrites it.
        for block, part in zip(self._parts, jax.tree.leaves(observation), strict=True):
            block[:, self._time] = part
        self._time += 1

    def set_outcome(self, rows: np.ndarray, layout: RowLayout) -> None:
        """Completes the step with the actor's `Outputs`, as rows [B, width]."""
        self._rows[self._time], self._layout = rows, layout

    def _write(self) -> None:
        rows = np.stack(list(self._rows.values()), axis=1)
        packed_steps, estimates, _ = self._layout.split(rows)
        if not (np.isfinite(packed_steps).all() and np.isfinite(estimates.q).all()):
            raise FloatingPointError(self._describe_not_finite(rows))
        self._recent.append(rows)
        self._blocks, self._time = self._blocks + 1, 0
        priority = None
        if self._blocks >= self._replay.sequence_blocks:
            sequences = np.concatenate(self._recent, axis=1)
            priority = _first_priorities(self._networks, sequences, self._layout)
        steps = Sequences(self._observations, np.ascontiguousarray(packed_steps), self._core_state)
        self._writer.write(Block(steps, priority))

    def _describe_not_finite(self, rows: np.ndarray) -> str:
        if np.isfinite(columns(rows).intrinsic_reward).all():
            return "An actor met a reward or a value that is not finite."
        name = self._networks.config.intrinsic.reward
        return (
            f"intrinsic.reward '{name}' gave a reward that is not finite. Its `reward` or `step` "
            "must return a finite number for each environment."
        )


@functools.partial(jax.jit, static_argnums=0)
def _first_priorities(networks: Networks, rows: jax.Array, layout: RowLayout) -> jax.Array:
    """Turns the rows [B, T, width] of whole sequences into priorities [B]."""
    packed_steps, estimates, _ = layout.split(rows)
    estimates = jax.tree.map(lambda x: x.swapaxes(0, 1), estimates)
    steps = unpack(packed_steps)._replace(
        extrinsic_reward=estimates.extrinsic_reward, intrinsic_reward=estimates.intrinsic_reward
    )
    return first_priorities(estimates.q, steps, networks.config, estimates.mixed > -np.inf)
