"""The size of what replay stores."""

import math

import jax
import numpy as np

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.environments.steps import STEP_WIDTH, Sequences, Tree

_ATARI_COMPRESSION = 0.18  # Of frames in Reverb or on disk; most games do better.


def block_shapes(networks: Networks) -> Sequences:
    """Returns the shapes and dtypes of one environment's block."""
    length = networks.config.replay.block_length
    return Sequences(
        observation=jax.tree.map(
            lambda part: jax.ShapeDtypeStruct((length, *part.shape), part.dtype),
            networks.spec.blank_observation(),
        ),
        packed_steps=jax.ShapeDtypeStruct((length, STEP_WIDTH), np.float32),
        core_state=jax.ShapeDtypeStruct(networks.q.state_shape(1)[1:], np.float32),
    )


def compressed_block_bytes(networks: Networks) -> float:
    """Only Atari's frames are counted on to shrink."""
    shapes = block_shapes(networks)
    if not is_atari(networks.config.env.name):
        return count_bytes(shapes)
    return count_bytes(shapes) - (1 - _ATARI_COMPRESSION) * count_bytes(shapes.observation)


def count_bytes(shapes: Tree) -> int:
    return sum(math.prod(part.shape) * part.dtype.itemsize for part in jax.tree.leaves(shapes))
