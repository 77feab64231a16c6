"""A run's saved weights as an actor."""

import os
from typing import Literal

import numpy as np

from agent57_acme.agent.lone_actor import LoneActor, make_evaluation_actor
from agent57_acme.algorithm.networks import Networks
from agent57_acme.runs.directory import RunDirectory


def load_policy(
    run_dir: str | os.PathLike[str], seed: int = 0, checkpoint: Literal["newest", "best"] = "newest"
) -> LoneActor:
    """Returns an actor that plays a run's newest or best weights on their evaluation arm."""
    directory = RunDirectory(run_dir)
    config = directory.load_config()
    networks = Networks(directory.load_spec(), config)
    weights, progress = directory.checkpoints.load_policy(networks, checkpoint)
    rng = np.random.default_rng(seed)
    return LoneActor(
        make_evaluation_actor(
            networks, lambda: weights, rng, progress.evaluation_arm, progress.carried
        )
    )
