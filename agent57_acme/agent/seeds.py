"""Every random stream of a run, from its one seed."""

from typing import NamedTuple

import numpy as np

from agent57_acme.config import Config

_ROLES = ("actor", "evaluator", "final_evaluation", "replay")
_SEEDS_PER_ROLE = 2**26  # More than any run has environments.


class Seeds(NamedTuple):
    rng: np.random.Generator
    environment: int  # The first of a range that no other node's environments use.


def node_seeds(config: Config, role: str, number: int, batch: int, env_steps: int) -> Seeds:
    """Returns the seeds of node `number`. Those of a run resumed at `env_steps` are new."""
    run, role_index = [config.run.seed, env_steps], _ROLES.index(role)
    base = int(np.random.default_rng(run).integers(2**30))
    rng = np.random.default_rng([*run, role_index + 1, number + 1])
    return Seeds(rng, base + role_index * _SEEDS_PER_ROLE + number * batch)
