"""What actors, evaluators and the learner tell the run's monitor."""

import dataclasses
from typing import Any, NamedTuple

from agent57_acme.algorithm.bandit import History
from agent57_acme.environments.steps import Tree


class Episode(NamedTuple):
    environment: int  # Its index in the actor's batch.
    arm: int
    total_reward: float
    length: int
    info: dict[str, float] = {}  # As of the last step.  # noqa: RUF012 (never changed)


@dataclasses.dataclass
class NodeReport:
    """What a node has done since its last report. Every field but `weights` fits in JSON."""

    role: str  # actor, learner or evaluator.
    env_steps: int = 0
    updates: int = 0
    episodes: list[Episode] = dataclasses.field(default_factory=list)
    metrics: dict[str, float] = dataclasses.field(default_factory=dict)  # Means.
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)  # By activity.
    # The intrinsic reward's running numbers, which a new actor takes over.
    actor_statistics: dict[str, float] = dataclasses.field(default_factory=dict)
    evaluation: dict[str, Any] | None = None
    weights: Tree | None = None  # The weights that the evaluation played.
    node: str = ""
    bandits: list[History] | None = None
    final: bool = False


def node_name(role: str, number: int) -> str:
    return f"{role}_{number}"


def is_actor(node: str) -> bool:
    return node.startswith("actor")
