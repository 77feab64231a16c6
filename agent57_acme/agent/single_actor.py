"""The actor of one environment, with the methods of `acme.Actor` and no need of Acme."""

import operator
from collections.abc import Callable
from typing import Any

import dm_env
import jax
import numpy as np
from numpy.typing import ArrayLike

from agent57_acme.agent.actor import Actor
from agent57_acme.environments.reader import TimestepReader
from agent57_acme.environments.steps import Tree
from agent57_acme.errors import InputError


class SingleActor:
    """Wraps a batched actor of one environment. Its bandit and statistics last across episodes."""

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
        if self._arrival:  # The caller chose `action` without calling `select_action`.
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
        if timestep.first() and not self.batched.trains:
            self.batched.refresh_weights()
        self.batched.observe(self._reader.read([timestep]))
        return self._actions[self.batched.actions()[0]]


class SavedPolicy(SingleActor):
    """Fixed weights on one arm, for one environment as an Acme actor or for a batch of them."""

    def __init__(self, make_actor: Callable[[int], Actor], arm: int) -> None:
        """`make_actor` takes a number of environments."""
        super().__init__(make_actor(1))
        self.arm, self.config, self._make_actor = arm, self.batched.networks.config, make_actor
        self._batch_size = 0
        self._latest_values: Callable[[], np.ndarray] | None = None

    def select_action(self, observation: Tree) -> Any:
        action = super().select_action(observation)
        self._latest_values = lambda: self.batched.latest_values()[0]
        return action

    def select_actions(
        self, observations: Tree, rewards: ArrayLike = 0.0, first: ArrayLike = False
    ) -> np.ndarray:  # [B]
        """Acts in B environments, each with a recurrent state that lasts from call to call.

        Args:
            observations: arrays [B, ...] in the observation's structure, or a list of B.
            rewards: [B]; those that came with the observations.
            first: [B]; which observations begin an episode. All do when B is new.
        """
        each = observations if isinstance(observations, list) else _unstack(observations)
        try:
            arrivals = [np.broadcast_to(x, len(each)).tolist() for x in (rewards, first)]
        except ValueError as error:
            raise InputError(f"rewards and first need {len(each)} values each.") from error
        if not each:
            raise InputError("The batch holds no observation.")
        is_new = len(each) != self._batch_size
        timestep = self._reader.read(
            [
                dm_env.restart(seen) if begins or is_new else dm_env.transition(reward, seen)
                for seen, reward, begins in zip(each, *arrivals, strict=True)
            ]
        )
        if is_new:
            self._batch_actor, self._batch_size = self._make_actor(len(each)), len(each)
        self._batch_actor.observe(timestep)
        self._latest_values = self._batch_actor.latest_values
        return self._actions[self._batch_actor.actions()]

    def q_values(self) -> np.ndarray:
        """Returns the values behind the latest choice: [A], or [B, A] after `select_actions`."""
        if self._latest_values is None:
            raise InputError("There are no Q values until an action has been selected.")
        return np.array(self._latest_values())


def _unstack(observations: Tree) -> list[Tree]:
    arrays = jax.tree.map(np.asarray, observations)
    sizes = {part.shape[:1] for part in jax.tree.leaves(arrays)}
    if len(sizes) != 1 or sizes == {()}:
        raise InputError("Every array in a batch of observations needs the same first axis.")
    return [jax.tree.map(operator.itemgetter(row), arrays) for row in range(*sizes.pop())]
