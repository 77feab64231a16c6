"""Trees of arrays as safetensors, for checkpoints and for weights on their way to actors."""

from collections.abc import Mapping

import jax
import numpy as np

from agent57_acme.environments.steps import Tree
from agent57_acme.errors import InputError


def name_arrays(tree: Tree) -> dict[str, np.ndarray]:
    """Returns the leaves by their paths, such as `q/joint/torso/w`."""
    leaves = jax.tree.leaves_with_path(tree)
    return {_name(path): np.asarray(leaf, order="C") for path, leaf in leaves}


def fill_tree(shapes: Tree, arrays: Mapping[str, np.ndarray]) -> Tree:
    """Undoes `name_arrays`, given a tree of the expected shapes."""

    def find(path: tuple[object, ...], expected: jax.ShapeDtypeStruct) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.shape != expected.shape:
            raise InputError(f"The saved arrays have no {_name(path)} of shape {expected.shape}.")
        return array

    return jax.tree.map_with_path(find, shapes)


def name_shapes(shapes: Tree) -> dict[str, jax.ShapeDtypeStruct]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(shapes)}


def overlay(tree: Tree, arrays: Mapping[str, Tree]) -> Tree:
    """Returns `tree` with the leaves that `arrays` names replaced."""
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(_name(path), leaf), tree)


def _name(path: tuple[object, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
