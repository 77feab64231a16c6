"""What the actor and the learner ask of replay, and what nodes tell the run's monitor."""

import dataclasses
from typing import Any, NamedTuple, Protocol

from agent57_acme.algorithm.bandit import History
from agent57_acme.algorithm.steps import Array, Sequences, Tree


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


class Episode(NamedTuple):
    environment: int  # Its index in the actor's batch.
    arm: int
    total_reward: float
    length: int
    info: dict[str, float] = {}  # noqa: RUF012 (never changed) The environment's final numbers.


@dataclasses.dataclass
class Report:
    """What a node has done since its last report. All but `weights` is what JSON can hold."""

    role: str  # actor, learner or evaluator.
    env_steps: int = 0
    updates: int = 0
    episodes: list[Episode] = dataclasses.field(default_factory=list)
    metrics: dict[str, float] = dataclasses.field(default_factory=dict)  # Means.
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)  # By activity.
    carried: dict[str, float] = dataclasses.field(default_factory=dict)  # Of the intrinsic reward.
    evaluation: dict[str, Any] | None = None
    weights: Tree | None = None  # Those that the evaluation played.
    node: str = ""
    bandits: list[History] | None = None
    final: bool = False


def node_name(role: str, number: int) -> str:
    return f"{role}_{number}"


def is_actor(node: str) -> bool:
    return node.startswith("actor")
