"""Acme's actor and adder, for one environment."""

import copy
from typing import Any, NamedTuple

import acme
import dm_env
import jax
import numpy as np
from acme import adders

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.recorder import Recorder
from agent57_acme.agent.rows import RowLayout
from agent57_acme.agent.single_actor import SingleActor
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.reader import TimestepReader
from agent57_acme.environments.steps import Tree, columns
from agent57_acme.replay.reverb_table import ReverbWriter


class Computed(NamedTuple):
    """What the actor has computed for one step."""

    core_state: np.ndarray  # [1, ...]; from before the step.
    rows: np.ndarray  # [1, width]; its arm, intrinsic reward, values and action's probability.
    layout: RowLayout


class Extras(NamedTuple):
    """What the actor gives its adder beside the action and the next timestep."""

    acted: Computed  # For the step at which the action was taken.
    last: Computed | None  # For the next timestep, if that ends the episode.
    networks: Networks  # Acme does not give an adder the spec, which these hold.


class EvaluationActor(SingleActor, acme.Actor):
    """`SingleActor`, declared to be an Acme actor."""


class TrainingActor(SingleActor, acme.Actor):
    """Passes every step to its adder, as any Acme actor does."""

    def __init__(self, actor: Actor, adder: adders.Adder) -> None:
        super().__init__(actor)
        self._adder = adder
        self._computed: list[Computed] = []

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        super().observe_first(timestep)
        self._adder.add_first(timestep)

    def select_action(self, observation: Tree) -> Any:
        if self._arrival and self._arrival.observation is None:  # `observe_first` was left out.
            self.observe_first(dm_env.restart(observation))
        return super().select_action(observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        super().observe(action, next_timestep)
        last = self._computed.pop() if next_timestep.last() else None
        extras = Extras(self._computed[-1], last, self.batched.networks)
        self._computed.clear()
        self._adder.add(action, next_timestep, extras)

    def _step(self, timestep: dm_env.TimeStep) -> Any:
        core_state = self.batched.core_state()
        action = super()._step(timestep)
        self._computed.append(Computed(core_state, *self.batched.latest_outputs()))
        return action


class StepAdder(adders.Adder):
    """Stores the timesteps and actions that it is given, so a wrapper may change them."""

    def __init__(self, writer: ReverbWriter) -> None:
        self._writer = writer
        self._recorder: Recorder | None = None
        self._observations: list[Tree] = []  # Of the block being filled, each [1, ...].
        self._first: dm_env.TimeStep | None = None

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        self._first = copy.deepcopy(timestep)  # The environment may reuse its arrays.

    def add(self, action: Any, next_timestep: dm_env.TimeStep, extras: Extras) -> None:
        spec = extras.networks.spec
        if not self._recorder:
            self._recorder = Recorder(extras.networks, self._writer)
            self._reader = TimestepReader(spec, extras.networks.config.env)
        if self._first:
            self._timestep, self._previous_action = self._reader.read([self._first]), -1
            self._first = None
        taken = int(action) - int(spec.actions.minimum)
        self._store(self._recorder, extras.acted, taken)
        self._timestep, self._previous_action = self._reader.read([next_timestep]), taken
        if extras.last:
            self._store(self._recorder, extras.last, None)

    def reset(self) -> None:
        """Waits until Reverb has every finished block."""
        self._writer.flush()

    def _store(self, recorder: Recorder, computed: Computed, action: int | None) -> None:
        timestep, rows = self._timestep, computed.rows.copy()
        step = columns(rows)
        step.first[:], step.last[:] = timestep.first(), timestep.last()
        step.extrinsic_reward[:] = np.where(step.first, 0, timestep.reward)
        step.discount[:], step.previous_action[:] = timestep.discount, self._previous_action
        if action is not None and action != step.action[0]:
            # Its probability is unknown. With 1, Retrace's trace is at most its true value.
            step.action[:], step.behaviour_prob[:] = action, 1
        if not self._observations:
            self._core_state = computed.core_state
        self._observations.append(timestep.observation)
        recorder.add(rows)
        if recorder.is_full:
            observation = jax.tree.map(lambda *steps: np.stack(steps, axis=1), *self._observations)
            self._observations.clear()
            recorder.write(observation, self._core_state, computed.layout)
