"""What an environment's stream of steps holds, and how it is stored."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Array = Any  # A NumPy or JAX array.
Tree = Any  # Arrays, possibly nested in dicts and tuples.
Metrics = dict[str, jax.Array]


class Step(NamedTuple):
    """Everything about step t but its observation. Rewards are those received on arriving."""

    first: Array
    last: Array
    discount: Array  # 0 on a terminal step; 1 on a truncation.
    extrinsic_reward: Array
    intrinsic_reward: Array
    previous_action: Array  # -1 on a first step.
    arm: Array
    action: Array
    behaviour_prob: Array  # The chance with which the actor took `action`.


STEP_WIDTH = len(Step._fields)


class Sequences(NamedTuple):
    """A batch as replay stores it: batch first, and one packed array for all of `Step`.

    Every array costs a transfer to the device and a column in Reverb, hence the packing.
    """

    observation: Tree  # [B, T, ...]
    packed_steps: Array  # [B, T, STEP_WIDTH]
    core_state: Array  # [B, networks, 2, lstm_width]; from before the first step.


def columns(packed: np.ndarray) -> Step:
    """Returns writable views of the fields of `packed` [..., STEP_WIDTH]."""
    return Step(*(packed[..., field] for field in range(STEP_WIDTH)))


def pack(step: Step) -> jax.Array:
    return jnp.stack(step, axis=-1, dtype=jnp.float32)


def unpack(packed: Array) -> Step:
    """Turns [B, T, STEP_WIDTH] into [T, B] fields, or [B, STEP_WIDTH] into [B] fields."""
    step = Step(*jnp.transpose(packed))
    return step._replace(
        first=step.first > 0,
        last=step.last > 0,
        previous_action=step.previous_action.astype(jnp.int32),
        arm=step.arm.astype(jnp.int32),
        action=step.action.astype(jnp.int32),
    )


def is_transition(steps: Step) -> jax.Array:  # [T, ...] -> [T - 1, ...]
    """Whether step t + 1 follows from step t, with no episode end or reset between them."""
    return ~steps.last[:-1] & ~steps.first[1:]
