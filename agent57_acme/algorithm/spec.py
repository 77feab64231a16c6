"""What the algorithm needs to know of an environment."""

from typing import Any, NamedTuple

import jax
import numpy as np

from agent57_acme.algorithm.steps import Tree
from agent57_acme.errors import InputError


class Spec(NamedTuple):
    observations: Tree  # Of `dm_env.specs.Array`.
    actions: Any  # A bounded integer scalar.

    @property
    def action_count(self) -> int:
        return int(self.actions.maximum) - int(self.actions.minimum) + 1

    def blank_observation(self, *leading: int) -> Tree:
        """Returns zeros [*leading, ...], in the 32-bit dtypes that JAX and replay use."""
        return jax.tree.map(
            lambda part: np.zeros(
                (*leading, *part.shape), jax.dtypes.canonicalize_dtype(part.dtype)
            ),
            self.observations,
        )

    def nest(self, observation: Tree) -> Tree:
        """Puts the arrays of `observation`, which may be a flat list, in the spec's structure."""
        return jax.tree.unflatten(
            jax.tree.structure(self.observations), jax.tree.leaves(observation)
        )


def make_spec(observations: Tree, actions: Any) -> Spec:
    bounded_scalar = hasattr(actions, "maximum") and actions.shape == ()
    if not (bounded_scalar and np.issubdtype(actions.dtype, np.integer)):
        raise InputError(f"Actions must be one bounded integer, but the action spec is {actions}.")
    return Spec(observations, actions)
