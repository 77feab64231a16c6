"""The meta-controller's sliding-window UCB bandit (Badia et al. 2020, Agent57)."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np

History = list[tuple[int, float]]  # The arm and payoff of each episode remembered, oldest first.


class SlidingWindowBandit:
    """Plays each arm once, then by mean + bonus / sqrt(count) over the last `window` episodes.

    Counts include episodes still being played, or all that start together would get one arm.

    A `relative` bandit measures payoffs as shares of their range in the window, so that their unit
    does not matter. While all are equal it plays the last arm, which explores the most. While none
    is above zero, that arm gets every random pick, since avoiding costs is easily the best so far.
    """

    def __init__(
        self,
        arms: int,
        window: int,
        epsilon: float,
        bonus: float,
        rng: np.random.Generator,
        first_arm: int = 0,
        relative: bool = False,
    ) -> None:
        self._relative = relative
        self._arms, self._epsilon, self._bonus, self._rng = arms, epsilon, bonus, rng
        self._unplayed = [(first_arm + offset) % arms for offset in range(arms)]
        self._played = np.zeros(window, np.int64)
        self._payoffs = np.zeros(window)
        self.episodes = 0
        self._chosen: collections.deque[int] = collections.deque(maxlen=window)

    def choose(self) -> int:
        self._chosen.append(self._pick())
        return self._chosen[-1]

    def record(self, arm: int, payoff: float) -> None:
        slot = self.episodes % len(self._played)
        self._played[slot], self._payoffs[slot] = arm, payoff
        self.episodes += 1

    def history(self) -> History:
        slots = np.arange(max(self.episodes - len(self._played), 0), self.episodes)
        slots %= len(self._played)
        return list(zip(self._played[slots].tolist(), self._payoffs[slots].tolist(), strict=True))

    def restore(self, history: History) -> None:
        """Continues from `history`, whose window may have had another length."""
        for arm, payoff in history:
            self._chosen.append(arm)
            self.record(arm, payoff)
        self._unplayed = [arm for arm in self._unplayed if arm not in self._chosen]

    def best_arm(self) -> int:
        """The arm with the highest mean in the window, or 0 until every arm has been tried."""
        if self.episodes < self._arms:
            return 0
        counts, means = self._window()
        return int(np.argmax(np.where(counts > 0, means, -np.inf)))

    def _pick(self) -> int:
        if self._unplayed:
            return self._unplayed.pop(0)
        payoffs = self._payoffs[: max(self.episodes, 1)]
        unit = payoffs.max() - payoffs.min() if self._relative else 1.0
        if unit == 0:
            return self._arms - 1
        if self._rng.random() < self._epsilon:
            has_only_costs = self._relative and payoffs.max() <= 0
            return self._arms - 1 if has_only_costs else int(self._rng.integers(self._arms))
        choices = np.bincount(self._chosen, minlength=self._arms)
        results, means = self._window()
        if not choices.all() or not results.any():
            return int(np.argmin(choices))
        bounds = means / unit + self._bonus / np.sqrt(choices)
        return int(np.argmax(np.where(results > 0, bounds, -np.inf)))

    def _window(self) -> tuple[np.ndarray, np.ndarray]:
        played, payoffs = self._played[: self.episodes], self._payoffs[: self.episodes]
        counts = np.bincount(played, minlength=self._arms)
        return counts, np.bincount(played, payoffs, self._arms) / np.maximum(counts, 1)


def restore_bandits(bandits: Sequence[SlidingWindowBandit], histories: Sequence[History]) -> None:
    """Gives each bandit a history, reusing them in order if there are now more bandits."""
    for bandit, history in zip(bandits, itertools.cycle(histories)):
        bandit.restore(history)
