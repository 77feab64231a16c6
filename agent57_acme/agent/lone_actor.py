"""The actor of one environment, with the methods of `acme.Actor` and no need of Acme."""

from typing import Any

import dm_env
import numpy as np

from agent57_acme.agent.actor import Actor, WeightSource
from agent57_acme.agent.behaviour import FixedBehaviour
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.steps import Tree
from agent57_acme.environments.reader import TimestepReader


class LoneActor:
    """Adapts a batch of one. Its bandit and running distance outlive episodes."""

    def __init__(self, actor: Actor) -> None:
        self.batched, self._spec = actor, actor.networks.spec
        self._arrival: dm_env.TimeStep | None = dm_env.restart(None)
        self._chosen: Any = None
        actions = self._spec.actions
        self._actions = np.arange(
            int(actions.minimum), int(actions.maximum) + 1, dtype=actions.dtype
        )
        self._reader = TimestepReader(self._spec, actor.networks.config.env)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._arrival = timestep

    def select_action(self, observation: Tree) -> Any:
        arrival = self._arrival or dm_env.transition(0.0, None)  # If `observe` was not called.
        self._arrival = None
        self._chosen = self._step(arrival._replace(observation=observation))
        return self._chosen

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._arrival:  # The caller chose `action` without asking.
            self.select_action(self._arrival.observation)
        if action != self._chosen:
            self.batched.replace_actions(np.array([int(action) - int(self._spec.actions.minimum)]))
        if next_timestep.last():  # No action follows, but replay needs its intrinsic reward.
            self._step(next_timestep)
            self.batched.take_episodes()
            self._arrival = dm_env.restart(None)
        else:
            self._arrival = next_timestep

    def update(self, wait: bool = False) -> None:
        """Fetches weights now if `wait`; otherwise they come every `actor.weight_period` steps."""
        if wait:
            self.batched.refresh_weights()

    def _step(self, timestep: dm_env.TimeStep) -> Any:
        if timestep.first() and not self.batched.records:
            self.batched.refresh_weights()
        self.batched.observe(self._reader.read([timestep]))
        return self._actions[self.batched.actions()[0]]


def make_evaluation_actor(
    networks: Networks,
    weight_source: WeightSource,
    rng: np.random.Generator,
    arm: int = 0,
    carried: dict[str, float] | None = None,
) -> Actor:
    """Returns a batch of one that plays `arm` with the evaluation ε and records nothing."""
    behaviour = FixedBehaviour([arm], networks.config.evaluation.epsilon)
    return Actor(networks, 1, weight_source, behaviour, rng, carried=carried)
