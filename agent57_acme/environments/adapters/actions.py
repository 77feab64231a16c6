"""Numbers an environment's actions from 0, including every combination of compound ones."""

import math
from typing import Any

import jax
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.spec import map_parts, unusable
from agent57_acme.environments.steps import Tree

MAX_COMBINATIONS = 4096  # The Q networks have an output for each.


class ActionTable:
    """Combinations are in the order of `itertools.product`: the last choice changes fastest."""

    def __init__(self, native_spec: Tree, config: EnvConfig) -> None:
        self._config = config
        self._parts, self._structure = jax.tree.flatten(map_parts(lambda _, p: p, native_spec))
        if not self._parts or not all(map(_is_bounded_integer, self._parts)):
            raise unusable(config, f"actions must be bounded integers, but they are {native_spec}")
        self.compound = not isinstance(native_spec, specs.Array) or native_spec.shape != ()
        self._lowest = self._bounds("minimum")
        self.choices: list[int] = (self._bounds("maximum") - self._lowest + 1).tolist()
        self.count = math.prod(self.choices)
        if self.compound and self.count > MAX_COMBINATIONS:
            raise unusable(
                config,
                f"its actions have {self.count:,} combinations, over the limit of "
                f"{MAX_COMBINATIONS:,}. Offer the useful ones as one Discrete action",
            )
        self.spec = specs.DiscreteArray(self.count) if self.compound else native_spec

    def to_native(self, numbers: np.ndarray) -> list[Any]:
        """Returns the actions with `numbers` [B], as the environment takes them."""
        if not self.compound:
            return list((numbers + self._lowest[0]).astype(self.spec.dtype))
        rows = np.stack(np.unravel_index(numbers, self.choices), axis=-1) + self._lowest
        return [self._assemble(row) for row in rows]

    def read_mask(self, mask: Any) -> np.ndarray:  # [count] booleans.
        """Takes a flag for each action, or for each option of each choice of a compound one."""
        try:
            nested = isinstance(mask, tuple | list | dict)
            flags = np.concatenate(jax.tree.leaves(mask), axis=None) if nested else np.ravel(mask)
        except ValueError:
            flags = np.array([])
        if flags.size not in (self.count, sum(self.choices)) or not are_flags(flags):
            or_options = f" or {sum(self.choices)} options" if self.compound else ""
            raise unusable(
                self._config,
                f"the action mask is {mask!r:.120}, not a 0 or 1 for each of its {self.count} "
                f"actions{or_options}. Give it in that form, or set env.action_masks=false",
            )
        if not self.compound or flags.size != sum(self.choices):
            return flags != 0
        legal = np.ones(1, bool)
        for options in np.split(flags != 0, np.cumsum(self.choices)[:-1]):
            legal = np.outer(legal, options).ravel()
        return legal

    def _bounds(self, name: str) -> np.ndarray:
        bounds = [np.broadcast_to(getattr(part, name), part.shape) for part in self._parts]
        return np.concatenate(bounds, axis=None).astype(np.int64)

    def _assemble(self, row: np.ndarray) -> Tree:
        arrays = []
        for part in self._parts:
            values, row = np.split(row, [math.prod(part.shape)])
            arrays.append(values.reshape(part.shape).astype(part.dtype)[()])
        return jax.tree.unflatten(self._structure, arrays)


def are_flags(array: np.ndarray) -> bool:
    return array.dtype == bool or bool(((array == 0) | (array == 1)).all())


def _is_bounded_integer(part: Any) -> bool:
    return isinstance(part, specs.BoundedArray) and part.dtype.kind in "biu"
