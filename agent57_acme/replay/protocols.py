"""What the actor and the learner ask of replay."""

from typing import NamedTuple, Protocol

from agent57_acme.environments.steps import Array, Sequences


class Block(NamedTuple):
    """The next `replay.block_length` steps of each of an actor's B environments."""

    steps: Sequences  # With T the block's length.
    priority: Array | None  # [B]; of the sequences that end here. None until there are any.


class Sample(NamedTuple):
    sequences: Sequences
    probability: Array  # [B]
    keys: Array  # [B, ...]; 32-bit, because JAX would truncate anything wider.


class BlockWriter(Protocol):
    """One actor's way into replay, which joins consecutive blocks into sequences."""

    def write(self, block: Block) -> None: ...


class SampleSource(Protocol):
    def sample(self) -> Sample | None:
        """Returns a batch on the learner's device, or None if none is ready soon."""

    def update_priorities(self, keys: Array, priorities: Array) -> None:
        """Ignores sequences that have since left replay."""
