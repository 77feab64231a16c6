"""Collects an actor's steps into blocks, and gives each new sequence its first priority."""

import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.rows import RowLayout
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.steps import Array, Sequences, Tree, unpack
from agent57_acme.replay.protocols import Block, BlockWriter


class Recorder:
    """Keeps each step's `Outputs`, as rows [B, width]. The caller keeps the observations."""

    def __init__(self, networks: Networks, writer: BlockWriter) -> None:
        self._networks, self._writer = networks, writer
        self._replay = networks.config.replay
        self._rows: list[np.ndarray] = []
        self._recent: collections.deque[np.ndarray] = collections.deque(
            maxlen=self._replay.trained_blocks
        )
        self._blocks = 0

    @property
    def is_full(self) -> bool:
        return len(self._rows) == self._replay.block_length

    def add(self, rows: np.ndarray) -> None:
        self._rows.append(rows)

    def write(self, observation: Tree, core_state: Array, layout: RowLayout) -> None:
        """Completes a full block with the steps kept here, and writes it."""
        rows, self._rows = np.stack(self._rows, axis=1), []
        packed_steps, estimates, _ = layout.split(rows)
        if not (np.isfinite(packed_steps).all() and np.isfinite(estimates.q).all()):
            raise FloatingPointError("An actor met a reward or a value that is not finite.")
        self._recent.append(rows)
        self._blocks += 1
        priority = None
        if self._blocks >= self._replay.sequence_blocks:
            sequences = np.concatenate(self._recent, axis=1)
            priority = _first_priorities(self._networks, sequences, layout)
        steps = Sequences(observation, np.ascontiguousarray(packed_steps), core_state)
        self._writer.write(Block(steps, priority))


@functools.partial(jax.jit, static_argnums=0)
def _first_priorities(networks: Networks, rows: jax.Array, layout: RowLayout) -> jax.Array:
    """Turns the rows [B, T, width] of whole sequences into priorities [B]."""
    packed_steps, estimates, _ = layout.split(rows)
    estimates = jax.tree.map(lambda x: x.swapaxes(0, 1), estimates)
    steps = unpack(packed_steps)._replace(
        extrinsic_reward=estimates.extrinsic_reward, intrinsic_reward=estimates.intrinsic_reward
    )
    q, legal = estimates.q, estimates.mixed > -np.inf  # The actor's values stand in as targets.
    return networks.loss(q, q, steps, jnp.ones(len(rows)), legal)[1].priority
