"""Every random stream of a run, from its one seed."""

from typing import NamedTuple

import numpy as np

from agent57_acme.config import Config

_ROLES = ("actor", "evaluator", "final_evaluation", "replay")
_SEEDS_PER_ROLE = 2**26  # More than any run has environments.


class Seeds(NamedTuple):
    rng: np.random.Generator
    environment: int  # The first environment's seed. No other node uses the seeds after it.


def node_seeds(config: Config, role: str, number: int, batch: int, env_steps: int) -> Seeds:
    """Returns the seeds of node `number`. They depend on `env_steps`, so a resume gets new ones."""
    run, role_index = [config.run.seed, env_steps], _ROLES.index(role)
    base = int(np.random.default_rng(run).integers(2**30))
    rng = np.random.default_rng([*run, role_index + 1, number + 1])
    return Seeds(rng, base + role_index * _SEEDS_PER_ROLE + number * batch)
