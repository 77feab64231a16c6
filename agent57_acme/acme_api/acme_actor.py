"""Acme's actor interface."""

from typing import Any

import acme
import dm_env
from acme import adders

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.single_actor import SingleActor
from agent57_acme.replay.protocols import Block


class Outbox(list[Block]):
    """Holds an actor's finished blocks until the next call of its adder."""

    write = list.append


class EvaluationActor(SingleActor, acme.Actor):
    pass


class TrainingActor(SingleActor, acme.Actor):
    """Calls its adder as any Acme actor does, so Acme's adder wrappers work."""

    def __init__(self, actor: Actor, outbox: Outbox, adder: adders.Adder) -> None:
        super().__init__(actor)
        self._outbox, self._adder = outbox, adder

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        super().observe_first(timestep)
        self._adder.add_first(timestep)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        super().observe(action, next_timestep)
        self._adder.add(action, next_timestep, extras=tuple(self._outbox))
        self._outbox.clear()
