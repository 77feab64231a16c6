"""The whole agent in one process, for Acme's `EnvironmentLoop`."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import acme
import dm_env
import jax
from acme.utils import counting, loggers

from agent57_acme.acme_api.reverb_builder import WEIGHTS, with_reverb
from agent57_acme.agent.builder import Builder, load_builder, naming_builder
from agent57_acme.agent.learner import Pacer
from agent57_acme.algorithm.agent_networks import Weights
from agent57_acme.algorithm.learning import LearnerState
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.environments.steps import Tree
from agent57_acme.errors import InputError
from agent57_acme.replay.reverb_server import PrivateServer


class Agent57(acme.Actor, acme.VariableSource, acme.Saveable):
    """An actor that learns from a Reverb server of its own. Close it when done.

    The updates that one call of `update` starts run in a thread while the environment steps on.
    """

    def __init__(
        self,
        spec: acme.specs.EnvironmentSpec,
        config: Config,
        seed: int = 0,
        counter: counting.Counter | None = None,
        logger: loggers.Logger | None = None,
        builder: Builder | type[Builder] | None = None,
    ) -> None:
        if not config.replay.samples_per_insert:
            raise InputError(
                "Agent57 takes turns at acting and learning, so replay.samples_per_insert must be "
                "above 0."
            )
        with naming_builder(builder, config) as named:
            loaded = load_builder(replace(config, named))
        self._builder = with_reverb(loaded, logger_fn=lambda: logger)
        self._networks = self._builder.make_networks(spec)
        learner_key, actor_key, self._key = jax.random.split(jax.random.PRNGKey(seed), 3)
        self._server = PrivateServer(self._builder.make_replay_tables(spec))
        client = self._server.make_client()
        batches = self._builder.make_dataset_iterator(client)
        counter = counting.Counter(counter, "learner", time_delta=0)
        self._learner: Any = self._builder.make_learner(
            learner_key, self._networks, batches, client, counter
        )
        self._adder: Any = self._builder.make_adder(client)
        self._published = _Published(self._learner)
        self._actor: Any = self._builder.make_actor(
            actor_key, self._networks, self._adder, self._published
        )
        self._thread, self._closing = ThreadPoolExecutor(1, "learner"), threading.Event()
        self._learning = self._thread.submit(self._learn, 0)
        self._pacer, self._block_length = Pacer(config), config.replay.block_length
        self._steps = self._counted_steps = 0  # All, and those that `update` has dealt with.
        self._ready = False

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._steps += 1
        self._actor.observe_first(timestep)

    def select_action(self, observation: Tree) -> Any:
        return self._actor.select_action(observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._steps += 1
        self._actor.observe(action, next_timestep)

    def update(self, wait: bool = False) -> None:
        """Starts the updates that `replay.samples_per_insert` asks for, after any earlier ones."""
        steps = self._steps - self._counted_steps
        if self._ready:
            self._counted_steps = self._steps
            if due := self._pacer.updates_due(steps):
                self._learning.result()
                self._learning = self._thread.submit(self._learn, due)
        elif steps >= self._block_length:  # Ask once a block, since asking the server is slow.
            self._counted_steps = self._steps
            self._adder.reset()
            self._ready = self._learner.replay_is_ready()
        if wait:
            self._learning.result()
        self._actor.update(wait)

    def evaluation_actor(self) -> acme.Actor:
        """Returns an actor that plays arm 0, records nothing and follows this agent's weights."""
        self._key, key = jax.random.split(self._key)
        return self._builder.make_actor(key, self._networks, variable_source=self)

    def get_variables(self, names: Sequence[str]) -> list[Weights]:
        self._learning.result()
        return self._learner.get_variables(names)

    def save(self) -> LearnerState:
        self._learning.result()
        return self._learner.save()

    def restore(self, state: LearnerState) -> None:
        self._learning.result()
        self._learner.restore(state)
        self._published.refresh()
        self._actor.update(wait=True)

    def close(self) -> None:
        """Stops the server and every thread. Evaluation actors keep working."""
        try:
            self._learning.result()
            self._learner.log()
        finally:
            self._closing.set()
            self._thread.shutdown()
            self._actor = self._adder = None  # Reverb closes a writer that is no longer used.
            self._learner.close()
            self._server.stop()

    def __enter__(self) -> "Agent57":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _learn(self, updates: int) -> None:
        for _ in range(updates):
            if not self._closing.is_set():
                self._learner.step()
        self._published.refresh()


class _Published(acme.VariableSource):
    """The weights as of the last finished updates, which an actor can take without waiting."""

    def __init__(self, learner: acme.VariableSource) -> None:
        self._learner = learner
        self.refresh()

    def refresh(self) -> None:
        (self._weights,) = self._learner.get_variables([WEIGHTS])

    def get_variables(self, names: Sequence[str]) -> list[Weights]:
        return [self._weights for _ in names]
