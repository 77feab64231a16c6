"""Packs what an actor sends to the device, and gets back, into one array of floats each way.

Each transfer costs more than its bytes, so there is one row for each environment and no more.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.environments.steps import STEP_WIDTH, Array, Tree


class Inputs(NamedTuple):
    packed_step: Array  # [B, STEP_WIDTH]
    epsilon: Array  # [B]
    uniform: Array  # [B]; the random numbers that choose the actions.


class Outputs(NamedTuple):
    packed_step: Array  # [B, STEP_WIDTH]; now with the intrinsic reward and the action.
    estimates: Tree
    metrics: dict[str, Array]  # Each [B].


@jax.tree_util.register_static
class RowLayout:
    """Where each array of a tree lies in a row. It passes in and out of `jax.jit` at no cost."""

    def __init__(self, tree: Tree) -> None:
        """Takes an example, whose arrays all have a leading [B]."""
        leaves, self._structure = jax.tree.flatten(tree)
        self._shapes = tuple(leaf.shape[1:] for leaf in leaves)
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes]).tolist()
        self.width: int = self._ends[-1]

    def __hash__(self) -> int:
        return hash(self._shapes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowLayout) and vars(self) == vars(other)

    def split(self, rows: Array) -> Tree:  # [..., width] -> a tree of [..., ...]
        """Undoes `join`. The parts of a NumPy array are views of it."""
        bounds = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        parts = [rows[..., a:b].reshape(*rows.shape[:-1], *shape) for a, b, shape in bounds]
        return jax.tree.unflatten(self._structure, parts)


INPUTS = RowLayout(Inputs(np.empty((1, STEP_WIDTH)), np.empty(1), np.empty(1)))


def join(tree: Tree) -> tuple[jax.Array, RowLayout]:  # A tree of [B, ...] -> [B, width]
    parts = [part.reshape(len(part), -1) for part in jax.tree.leaves(tree)]
    return jnp.concatenate(parts, axis=1, dtype=jnp.float32), RowLayout(tree)
