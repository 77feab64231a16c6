"""Playing the weights that a run saved."""

import os
from collections.abc import Callable
from typing import Literal

import numpy as np

from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.lone_actor import LoneActor, make_evaluation_actor
from agent57_acme.agent.protocols import Report
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.algorithm.networks import Networks
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.display import say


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


def final_evaluation(
    directory: RunDirectory,
    networks: Networks,
    make_batch: BatchFactory,
    threads: int,
    interrupted: Callable[[], bool],
) -> Report | None:
    """Plays the newest checkpoint on its evaluation arm. Returns None if interrupted."""
    episodes = networks.config.evaluation.final_episodes
    if not episodes or interrupted():
        return None
    say(f"Saved. Evaluating the last weights over {episodes} episodes; Ctrl-C skips this.")
    weights, progress = directory.checkpoints.load_policy(networks)
    rng, seed = node_seeds(networks.config, "final_evaluation", 0, episodes, progress.env_steps)
    environments = make_batch(episodes, seed, threads)
    evaluator = Evaluator(
        networks, environments, lambda: weights, rng, progress.carried, arm=progress.evaluation_arm
    )
    report = None
    while not report and not interrupted():
        report = evaluator.step()
    evaluator.rollout.close()
    return report
