"""Plays a number of episodes on one arm, in batches of bounded size."""

import contextlib
import itertools
import math
from collections.abc import Callable

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.evaluator import Evaluation
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.environments.batch import EnvironmentBatch
from agent57_acme.evaluation.video.cameras import evaluation_batches, filmed_batch
from agent57_acme.evaluation.video.encoding import AddFrame
from agent57_acme.evaluation.video.film import Film
from agent57_acme.runs.policy import SavedAgent

MAX_BATCH = 32
_STEPS_BETWEEN_MESSAGES = 100


def play_episodes(
    agent: SavedAgent,
    arm: int,
    episodes: int,
    threads: int,
    tell_progress: Callable[[str], None],
    add_frame: AddFrame | None,
) -> list[Evaluation]:
    """Returns a row for each batch, and films the first episode. All arms get equal seeds.

    Every episode has an environment of its own, so that short episodes are not favoured.
    """
    config = agent.networks.config
    rng, seed = node_seeds(config, "final_evaluation", 0, episodes, env_steps=0)

    def play_batch(first: int, size: int) -> Evaluation:
        environments: EnvironmentBatch
        if add_frame and first == 0:
            environments = filmed = filmed_batch(config, size, seed, threads)
            film = Film(filmed, add_frame)
        else:
            environments, film = evaluation_batches(config.env)(size, seed + first, threads), None
        label = f"Arm {arm}, episodes {first + 1} to {first + size} of {episodes}"
        tell_progress(f"{label}: step 0")
        steps = itertools.count(1)

        def after_step(actor: Actor) -> None:
            if film:
                film.shoot(actor)
            if (step := next(steps)) % _STEPS_BETWEEN_MESSAGES == 0:
                tell_progress(f"{label}: step {step:,}")

        with contextlib.closing(agent.make_evaluator(environments, rng)) as evaluator:
            return evaluator.play_round([arm] * size, after_step)

    # These have at most two sizes to compile for.
    batches = np.array_split(np.arange(episodes), math.ceil(episodes / MAX_BATCH))
    return [play_batch(int(batch[0]), len(batch)) for batch in batches]
