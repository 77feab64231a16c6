"""How an evaluator decides which arms its next round plays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent57_acme.agent.reports import Episode
from agent57_acme.algorithm.bandit import SlidingWindowBandit
from agent57_acme.config import Config

_FEWEST_TRIAL_EPISODES = 2  # For each arm.


class Round(NamedTuple):
    arms: list[int]  # One for each environment.
    is_reported: bool
    takes_new_weights: bool = True


class ArmPicker:
    """Reports arm 0 in every round."""

    def __init__(self, size: int) -> None:
        self._size, self._arm = size, 0
        self.bandits: list[SlidingWindowBandit] = []

    def next_round(self) -> Round:
        return Round([self._arm] * self._size, is_reported=True)

    def record(self, episodes: Sequence[Episode], steps: int) -> None:
        """Takes the outcome of the latest round, which lasted `steps`."""


class BanditPicker(ArmPicker):
    """The paper's evaluator: one round trains a bandit, and the next reports its best arm."""

    def __init__(self, size: int, bandit: SlidingWindowBandit) -> None:
        super().__init__(size)
        self.bandits, self._bandit, self._is_training = [bandit], bandit, False

    def next_round(self) -> Round:
        self._is_training = not self._is_training
        if self._is_training:
            return Round([self._bandit.choose() for _ in range(self._size)], is_reported=False)
        self._arm = self._bandit.best_arm()
        return super().next_round()

    def record(self, episodes: Sequence[Episode], steps: int) -> None:
        if self._is_training:
            for episode in episodes:
                self._bandit.record(episode.arm, episode.total_reward)


class TrialPicker(ArmPicker):
    """All arms play one set of weights, and the winner is then reported on those same weights.

    A trial lasts as long as its slowest arm, which may wander until the time limit. The winner
    therefore goes on, with new weights, until its reported rounds have lasted as long.
    """

    def __init__(self, size: int, arm_count: int) -> None:
        super().__init__(size)
        rounds = math.ceil(_FEWEST_TRIAL_EPISODES * arm_count / size)
        self._trial: list[list[int]] = np.resize(np.arange(arm_count), (rounds, size)).tolist()
        self._returns: list[list[float]] = [[] for _ in range(arm_count)]
        self._rounds_begun = 0  # Since the start of the latest trial.
        self._steps_owed = 0  # Steps of reported rounds left before the next trial.

    def next_round(self) -> Round:
        if self._rounds_begun > len(self._trial) and self._steps_owed <= 0:
            self._returns = [[] for _ in self._returns]
            self._rounds_begun = self._steps_owed = 0
        number, self._rounds_begun = self._rounds_begun, self._rounds_begun + 1
        if number < len(self._trial):
            return Round(self._trial[number], is_reported=False, takes_new_weights=number == 0)
        if number > len(self._trial):
            return super().next_round()
        means = [np.mean(returns) for returns in self._returns]
        if max(means) > means[self._arm]:  # A tie changes nothing.
            self._arm = int(np.argmax(means))
        return super().next_round()._replace(takes_new_weights=False)

    def record(self, episodes: Sequence[Episode], steps: int) -> None:
        if self._rounds_begun > len(self._trial):
            self._steps_owed -= steps
            return
        self._steps_owed += steps
        for episode in episodes:
            self._returns[episode.arm].append(episode.total_reward)


def make_arm_picker(config: Config, size: int, rng: np.random.Generator) -> ArmPicker:
    """Returns the picker for rounds of `size` episodes."""
    evaluation, arm_count = config.evaluation, config.arms.count
    if not evaluation.bandit or arm_count == 1:
        return ArmPicker(size)
    if evaluation.trials:
        return TrialPicker(size, arm_count)
    window, epsilon = evaluation.bandit_window, evaluation.bandit_epsilon
    bandit = SlidingWindowBandit(arm_count, window, epsilon, config.bandit.bonus, rng)
    return BanditPicker(size, bandit)
