"""Evaluation in rounds of one episode per environment, so that short episodes are not favoured."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.arm_pickers import Round, make_arm_picker
from agent57_acme.agent.behaviour import FixedBehaviour
from agent57_acme.agent.reports import Episode, NodeReport
from agent57_acme.agent.rollout import Rollout
from agent57_acme.environments.batch import EnvironmentBatch

Evaluation = dict[str, Any]
AfterStep = Callable[[Actor], None]  # It may raise, to break off a round.


class Evaluator:
    """Plays rounds that find the best arm, and reported rounds on that arm.

    A round keeps the weights that it began with.
    """

    def __init__(
        self,
        actor: Actor,
        environments: EnvironmentBatch,
        rng: np.random.Generator,
        position: Callable[[], dict[str, float]] = dict,
    ) -> None:
        """`position` tells how far training has come, which is recorded with each evaluation."""
        config = actor.networks.config
        self._config, self._position = config.evaluation, position
        self._behaviour = cast(FixedBehaviour, actor.behaviour)
        self.rollout = Rollout(actor, environments)
        self._picker = make_arm_picker(config, environments.size, rng)
        self._behaviour.bandits += self._picker.bandits  # To be saved like an actor's.
        self._round_steps = 0
        self._finished: dict[int, Episode] = {}

    def is_due(self, training_steps: int) -> bool:
        """Whether another step stays within `evaluation.share` of the steps trained."""
        return self.rollout.env_steps < self._config.share * training_steps

    def observe(self) -> None:
        if self._round_steps == 0:
            self._begin_round(self._picker.next_round())
        self.rollout.observe()

    def act(self) -> NodeReport | None:
        """Completes the step. Returns a report if it ended a reported round."""
        actor, size = self.rollout.actor, self.rollout.environments.size
        self.rollout.act()
        self._round_steps += 1
        for episode in actor.take_episodes():
            self._finished.setdefault(episode.environment, episode)
        if len(self._finished) < size and self._round_steps <= self._config.max_steps:
            return None
        episodes = [self._finished.get(e) or self.rollout.episode_so_far(e) for e in range(size)]
        cut_short = size - len(self._finished)
        self._picker.record(episodes, self._round_steps)
        self._round_steps, self._finished = 0, {}
        if not self._round.is_reported:
            return None
        returns = [episode.total_reward for episode in episodes]
        result = {"arm": self._round.arms[0], "mean": float(np.mean(returns)), "returns": returns}
        if names := sorted({name for episode in episodes for name in episode.info}):
            result["info"] = {name: [e.info.get(name) for e in episodes] for name in names}
        evaluation = {**self._began, **result, "cut_short": cut_short}
        return NodeReport("evaluator", evaluation=evaluation, weights=actor.weights)

    def step(self) -> NodeReport | None:
        self.observe()
        return self.act()

    def play_round(self, arms: list[int], after_step: AfterStep = lambda actor: None) -> Evaluation:
        """Plays one episode in each environment, on the arm given for it."""
        self._begin_round(Round(arms, is_reported=True))
        while True:
            self.rollout.observe()
            report = self.act()
            after_step(self.rollout.actor)
            if report and report.evaluation:
                return report.evaluation

    def close(self) -> None:
        self.rollout.close()

    def _begin_round(self, next_round: Round) -> None:
        self._round = next_round
        self._behaviour.arms = self._round.arms
        self.rollout.restart()
        if self._round.takes_new_weights:
            self.rollout.actor.refresh_weights()
            self._began = self._position()
