"""The device's side of acting: one call for each step chooses actions and stores observations."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.rows import INPUTS, Outputs, RowLayout, join
from agent57_acme.algorithm.acting import ActingState, act, initial_acting_state, renew
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.config import Config
from agent57_acme.environments.steps import Tree, pack, unpack


class PartialBlock(NamedTuple):
    """The large parts of the block being played. They stay on the device until replay has them."""

    observation: Tree  # [B, replay.block_length, ...]
    core_state: jax.Array  # From before the block's first step.
    time: jax.Array  # The next step's place in the block.


def compiled_batch_size(config: Config, environments: int, on_cpu: bool) -> int:
    """Returns the batch size of the program that plays `environments`, without recording them.

    Evaluation reuses the training actors' program, since compiling takes seconds. It has its own
    where padding would cost more: for one environment, and on a CPU for under half a batch.
    """
    training = config.actor.environments
    if not training or environments == 1 or (on_cpu and 2 * environments < training):
        return environments
    return training


class Inference:
    """Holds the recurrent and intrinsic state of B environments, and advances it.

    They are played in groups of the compiled size. The last group is padded with repeated rows.
    """

    layout: RowLayout  # Of `Outputs`; known after the first `start`.

    def __init__(
        self,
        networks: Networks,
        environments: int,
        records: bool,
        actor_statistics: dict[str, float],
    ) -> None:
        config, self._on_cpu = networks.config, jax.default_backend() == "cpu"
        size = environments if records else compiled_batch_size(config, environments, self._on_cpu)
        self._networks, self._environments, self._size = networks, environments, size
        self._groups: list[slice | np.ndarray] = [
            slice(start, start + size)
            if start + size <= environments
            else np.resize(np.arange(start, environments), size)
            for start in range(0, environments, size)
        ]
        self._states = [
            initial_acting_state(networks, size, actor_statistics) for _ in self._groups
        ]
        # To share the training actors' compiled program, an evaluator must pass it a block too.
        has_block = records or size == config.actor.environments
        self._blocks = [_empty_block(networks, size) if has_block else None for _ in self._groups]

    def start(self, weights: Weights, observation: Tree, input_rows: np.ndarray) -> None:
        """Begins a step. Its arguments must not change until `finish`."""
        self._output_rows = []
        for number, group in enumerate(self._groups):
            inputs = observation, input_rows
            if self._size != self._environments:
                inputs = jax.tree.map(lambda x, group=group: x[group], inputs)
            self._states[number], self._blocks[number], (rows, self.layout) = _act_and_store(
                self._networks, weights, self._states[number], self._blocks[number], *inputs
            )
            if not self._on_cpu:
                rows.copy_to_host_async()
            self._output_rows.append(rows)

    def finish(self) -> np.ndarray:  # [B, width]
        """Waits for the step's `Outputs`."""
        padded = np.concatenate([np.asarray(rows) for rows in self._output_rows])
        return padded[: self._environments]

    def take_block(self) -> PartialBlock:
        """Returns a recording actor's block, and opens the next."""
        (block,), self._blocks = self._blocks, [_empty_block(self._networks, self._size)]
        assert block is not None
        return block

    def core_state(self) -> np.ndarray:  # [B, ...]
        return np.concatenate([state.core for state in self._states])[: self._environments]

    def renew(self, weights: Weights) -> None:
        self._states = [_renew(self._networks, weights, state) for state in self._states]

    def actor_statistics(self) -> dict[str, float]:
        return self._networks.intrinsic.carry(self._states[0].intrinsic)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=(2, 3))
def _act_and_store(
    networks: Networks,
    weights: Weights,
    state: ActingState,
    block: PartialBlock | None,
    observation: Tree,  # [B, ...]
    input_rows: jax.Array,  # [B, width]
) -> tuple[ActingState, PartialBlock | None, tuple[jax.Array, RowLayout]]:
    if block is not None:
        block = _store(networks, block, observation, state.core)
    packed_step, epsilon, uniform = INPUTS.split(input_rows)
    state, step, estimates, metrics = act(
        networks, weights, state, observation, unpack(packed_step), epsilon, uniform
    )
    return state, block, join(Outputs(pack(step), estimates, metrics))


def _store(
    networks: Networks, block: PartialBlock, observation: Tree, core: jax.Array
) -> PartialBlock:
    def put(stored: jax.Array, new: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(stored, new.astype(stored.dtype), block.time, 1)

    return PartialBlock(
        observation=jax.tree.map(put, block.observation, networks.spec.nest(observation)),
        core_state=jnp.where(block.time == 0, core, block.core_state),
        time=(block.time + 1) % networks.config.replay.block_length,
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _empty_block(networks: Networks, size: int) -> PartialBlock:
    shape = size, networks.config.replay.block_length
    observation = jax.tree.map(
        lambda part: jnp.zeros((*shape, *part.shape), part.dtype), networks.spec.blank_observation()
    )
    return PartialBlock(observation, jnp.zeros(networks.q.state_shape(size)), jnp.int32(0))


_renew = jax.jit(renew, static_argnums=0, donate_argnums=2)
