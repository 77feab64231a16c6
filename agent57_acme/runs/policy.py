"""Plays a run's saved weights: for `load_policy`, `agent57 eval` and the final evaluation."""

import numbers
import os
from typing import NamedTuple

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.builder import Builder, load_builder, naming_builder
from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.single_actor import SavedPolicy
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.config.schema import BuilderConfig
from agent57_acme.environments.batch import EnvironmentBatch
from agent57_acme.errors import InputError
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.user_code import require_trust
from agent57_acme.system.importing import is_lost
from agent57_acme.system.terminal import forget_warnings, warn


class SavedAgent(NamedTuple):
    builder: Builder
    networks: Networks
    weights: Weights
    progress: Progress

    def make_evaluator(self, environments: EnvironmentBatch, rng: np.random.Generator) -> Evaluator:
        return self.builder.make_evaluator(
            self.networks, environments, lambda: self.weights, rng, self.progress.carried
        )

    def make_policy(self, rng: np.random.Generator, arm: int) -> SavedPolicy:
        def make_actor(environments: int) -> Actor:
            return self.builder.make_evaluation_actor(
                self.networks, environments, lambda: self.weights, rng, self.progress.carried, arm
            )

        return SavedPolicy(make_actor, arm)


def builder_to_play(config: Config) -> Builder:
    """Weights stay usable even if their builder existed only in the script that trained them."""
    if config.builder.name and is_lost(config.builder.name):
        warn(
            f"the builder '{config.builder.name}' exists only in the script or notebook that "
            "defined it, so the standard networks and actor play these weights."
        )
        config = _without_builder(config)
    return load_builder(config)


def load_policy(
    run_dir: str | os.PathLike[str],
    seed: int = 0,
    checkpoint: str | int = "newest",
    arm: int | None = None,
    trust_code: bool = False,
    builder: type[Builder] | None = None,
) -> SavedPolicy:
    """Returns an actor that plays a run's saved weights.

    Args:
        run_dir: the run.
        seed: of the random actions, which have the chance `evaluation.epsilon`.
        checkpoint: "newest", "best" or the number of a checkpoint.
        arm: by default the one saved with the weights.
        trust_code: whether to import plug-ins that someone else's run names.
        builder: a class to use in place of the one that the run names.
    """
    forget_warnings()
    directory = RunDirectory(run_dir)
    config = directory.load_config_to_play()
    if arm is not None and not (isinstance(arm, numbers.Integral) and 0 <= arm < config.arms.count):
        raise InputError(f"For this run, arm takes 0 to {config.arms.count - 1}, not {arm!r}.")
    with naming_builder(builder, config) as named:
        if not trust_code:  # It makes no environment, so that code is not imported.
            require_trust(directory.path, config, exempt=["env.name", *named])
        if named.get("builder.name") == "":  # The standard builder takes no options.
            config = _without_builder(config)
        loaded = builder_to_play(replace(config, named))
    networks = loaded.make_networks(directory.load_spec())
    agent = SavedAgent(loaded, networks, *directory.checkpoints.load_policy(networks, checkpoint))
    played = agent.progress.evaluation_arm if arm is None else int(arm)
    return agent.make_policy(np.random.default_rng(seed), played)


def _without_builder(config: Config) -> Config:
    return config.model_copy(update={"builder": BuilderConfig()})
