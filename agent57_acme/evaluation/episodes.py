"""Plays a number of episodes on one arm, in batches of bounded size."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.evaluator import Evaluation
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.environments.batch import EnvironmentBatch
from agent57_acme.evaluation.video.cameras import filmed_batch, plain_batches
from agent57_acme.evaluation.video.encoding import AddFrame
from agent57_acme.evaluation.video.film import Film
from agent57_acme.runs.policy import SavedAgent

MAX_BATCH = 32
_STEPS_BETWEEN_NEWS = 100


def split_episodes(episodes: int) -> list[range]:
    """Returns the episodes of each batch. There are at most two sizes to compile for."""
    count = math.ceil(episodes / MAX_BATCH)
    edges = [episodes * batch // count for batch in range(count + 1)]
    return list(itertools.starmap(range, itertools.pairwise(edges)))


@dataclasses.dataclass(frozen=True)
class Player:
    """Gives every episode an environment of its own, so that short episodes are not favoured."""

    agent: SavedAgent
    threads: int
    tell_progress: Callable[[str], None]

    def play(self, arm: int, episodes: int, add_frame: AddFrame | None = None) -> list[Evaluation]:
        """Returns a row for each batch, and films the first episode. All arms get equal seeds."""
        config, rows = self.agent.networks.config, []
        rng, seed = node_seeds(config, "final_evaluation", 0, episodes, env_steps=0)
        for batch in split_episodes(episodes):
            layout = len(batch), seed + batch.start, self.threads
            label = f"Arm {arm}, episodes {batch.start + 1} to {batch.stop} of {episodes}"
            environments: EnvironmentBatch
            if add_frame and batch.start == 0:
                environments = filmed = filmed_batch(config, *layout)
                film = Film(filmed, add_frame)
            else:
                environments, film = plain_batches(config)(*layout), None
            rows.append(self._play_batch(environments, arm, rng, film, label))
        return rows

    def _play_batch(
        self,
        environments: EnvironmentBatch,
        arm: int,
        rng: np.random.Generator,
        film: Film | None,
        label: str,
    ) -> Evaluation:
        self.tell_progress(f"{label}: step 0")
        steps = itertools.count(1)

        def after_step(actor: Actor) -> None:
            if film:
                film.shoot(actor)
            if (step := next(steps)) % _STEPS_BETWEEN_NEWS == 0:
                self.tell_progress(f"{label}: step {step:,}")

        with contextlib.closing(self.agent.make_evaluator(environments, rng)) as evaluator:
            report = evaluator.play_round([arm] * environments.size, after_step)
        assert report and report.evaluation  # Nothing interrupts it.
        return report.evaluation
