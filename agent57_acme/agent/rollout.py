"""An actor together with its environments."""

from collections.abc import Mapping

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.reports import Episode, node_name
from agent57_acme.algorithm.bandit import History, restore_bandits
from agent57_acme.environments.batch import EnvironmentBatch


class Rollout:
    """A step has two halves: the network runs after `observe`, the environments after `act`."""

    def __init__(self, actor: Actor, environments: EnvironmentBatch) -> None:
        self.actor, self.environments = actor, environments
        self._in_flight = False
        self.env_steps = self._recorded = 0

    def observe(self) -> None:
        timestep = self.environments.receive() if self._in_flight else self.environments.reset()
        self._in_flight = False
        self.env_steps += int(np.count_nonzero(timestep.step_type))  # A first step is 0.
        self.actor.stopwatch.lap("environment")
        self.actor.observe(timestep, self.environments.info)

    def act(self) -> None:
        self.environments.send(self.actor.actions())
        self._in_flight = True

    def episode_so_far(self, index: int) -> Episode:
        return self.actor.episode_so_far(index)._replace(info=self.environments.info(index))

    def save_bandits(self) -> list[History]:
        return [bandit.history() for bandit in self.actor.behaviour.bandits]

    def take_changed_bandits(self) -> list[History] | None:
        """Returns `save_bandits()` if they have recorded an episode since the last call."""
        before = self._recorded
        self._recorded = sum(bandit.episodes for bandit in self.actor.behaviour.bandits)
        return self.save_bandits() if self._recorded != before else None

    def restore_bandits(self, saved: Mapping[str, list[History]], role: str, number: int) -> None:
        """A node that the saved run did not have starts from a copy of another's bandits."""
        peers = [saved[node] for node in sorted(saved) if node.startswith(role)] or [[]]
        histories = saved.get(node_name(role, number), peers[number % len(peers)])
        restore_bandits(self.actor.behaviour.bandits, histories)

    def restart(self) -> None:
        """Makes the next step the first of new episodes."""
        if self._in_flight:
            self.environments.receive()
        self._in_flight = False

    def close(self) -> None:
        self.restart()
        self.environments.close()
