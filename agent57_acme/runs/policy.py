"""A run's saved weights as an actor."""

import numbers
import os

import numpy as np

from agent57_acme.agent.single_actor import SavedPolicy
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.user_code import require_trust
from agent57_acme.system.terminal import forget_warnings


def load_policy(
    run_dir: str | os.PathLike[str],
    seed: int = 0,
    checkpoint: str | int = "newest",
    arm: int | None = None,
    trust_code: bool = False,
) -> SavedPolicy:
    """Returns an actor that plays a run's saved weights.

    Args:
        run_dir: the run.
        seed: of the random actions, which have the chance `evaluation.epsilon`.
        checkpoint: "newest", "best" or the number of a checkpoint.
        arm: by default the one saved with the weights.
        trust_code: whether to import plug-ins that someone else's run names.
    """
    forget_warnings()
    directory = RunDirectory(run_dir)
    config = directory.load_config_to_play()
    if arm is not None and not (isinstance(arm, numbers.Integral) and 0 <= arm < config.arms.count):
        raise InputError(f"For this run, arm takes 0 to {config.arms.count - 1}, not {arm!r}.")
    if not trust_code:
        require_trust(directory.path, config, exempt=["env.name"])  # It makes no environment.
    networks = Networks(directory.load_spec(), config)
    weights, progress = directory.checkpoints.load_policy(networks, checkpoint)
    played = progress.evaluation_arm if arm is None else int(arm)
    return SavedPolicy(networks, weights, np.random.default_rng(seed), played, progress.carried)
