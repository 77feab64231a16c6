"""Which arm and which ε each episode gets."""

from typing import NamedTuple, Protocol

import numpy as np

from agent57_acme.agent.reports import Episode
from agent57_acme.algorithm.bandit import SlidingWindowBandit
from agent57_acme.algorithm.policy import ladder_epsilon
from agent57_acme.config import Config

_PAPER_ACTORS = 256


class ActorIndex(NamedTuple):
    """An actor's position among all the actors of a run."""

    number: int
    actors: int


class Behaviour(Protocol):
    bandits: list[SlidingWindowBandit]

    def begin_episode(self, environment: int) -> tuple[int, float]:
        """Returns an arm and an ε."""

    def end_episode(self, episode: Episode) -> None: ...


class MetaController:
    """Training behaviour: bandits choose the arms, and each environment is a rung of the ε ladder.

    Rungs are dealt out to the actors in turn, so that each actor spans the whole ladder. One
    without an `index` draws a rung for every episode.
    """

    def __init__(
        self, config: Config, environments: int, index: ActorIndex | None, rng: np.random.Generator
    ) -> None:
        self._config, self._rng = config, rng
        self._rungs = (
            [index.number + e * index.actors for e in range(environments)] if index else []
        )
        self._ladder = index.actors * environments if index else _PAPER_ACTORS
        bandit, arms = config.bandit, config.arms.count
        first_arms = self._rungs or rng.integers(arms, size=environments).tolist()
        self.bandits = [
            SlidingWindowBandit(
                arms, bandit.window, bandit.epsilon, bandit.bonus, rng, first_arm, bandit.relative
            )
            for first_arm in (first_arms[:1] if bandit.shared else first_arms)
        ]

    def begin_episode(self, environment: int) -> tuple[int, float]:
        actor = self._config.actor
        rung = self._rungs[environment] if self._rungs else int(self._rng.integers(self._ladder))
        epsilon = ladder_epsilon(rung, self._ladder, actor.epsilon, actor.epsilon_spread)
        if self._config.bandit.enabled:
            return self._bandit(environment).choose(), epsilon
        return int(self._rng.integers(self._config.arms.count)), epsilon

    def end_episode(self, episode: Episode) -> None:
        self._bandit(episode.environment).record(episode.arm, episode.total_reward)

    def _bandit(self, environment: int) -> SlidingWindowBandit:
        return self.bandits[environment % len(self.bandits)]


class FixedBehaviour:
    """Evaluation behaviour: one ε, and for each environment the arm in `arms`."""

    def __init__(self, arms: list[int], epsilon: float) -> None:
        self.arms, self._epsilon = arms, epsilon
        self.bandits: list[SlidingWindowBandit] = []

    def begin_episode(self, environment: int) -> tuple[int, float]:
        return self.arms[environment], self._epsilon

    def end_episode(self, episode: Episode) -> None:
        pass
