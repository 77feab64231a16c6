"""The builder behind the interface of Acme's main branch, for `acme.jax.experiments`."""

from collections.abc import Callable, Iterator
from typing import Any

import acme
import jax
import reverb
from acme import adders
from acme.agents.jax import builders
from acme.utils import counting, loggers

from agent57_acme.acme_api.reverb_builder import is_in_reverb_node, with_reverb
from agent57_acme.agent.builder import Builder
from agent57_acme.agent.learner import Learner
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.errors import InputError
from agent57_acme.replay.protocols import Sample


class ExperimentBuilder(builders.GenericActorLearnerBuilder):
    """Passes each call on to `builder`. Its `make_networks` is the `network_factory`."""

    def __init__(self, builder: Builder) -> None:
        # `run_experiment` too paces its learner by the table's limiter.
        self._builder = with_reverb(builder, limits_ratio=True)

    def make_networks(self, environment_spec: Any) -> Networks:
        return self._builder.make_networks(environment_spec)

    def make_policy(
        self, networks: Networks, environment_spec: Any, evaluation: bool = False
    ) -> Networks:
        """The networks are the policy. An actor evaluates if it is given no adder."""
        return networks

    def make_replay_tables(self, environment_spec: Any, policy: Networks) -> list[reverb.Table]:
        if not self._builder.config.replay.samples_per_insert and not is_in_reverb_node():
            raise InputError(
                "run_experiment takes turns at acting and learning, so replay.samples_per_insert "
                "must be above 0."
            )
        return self._builder.make_replay_tables(environment_spec)

    def make_dataset_iterator(self, replay_client: reverb.Client) -> Iterator[Sample]:
        return self._builder.make_dataset_iterator(replay_client)

    def make_adder(
        self, replay_client: reverb.Client, environment_spec: Any, policy: Networks | None
    ) -> adders.Adder:
        return self._builder.make_adder(replay_client)

    def make_actor(
        self,
        random_key: jax.Array,
        policy: Networks,
        environment_spec: Any,
        variable_source: acme.VariableSource | None = None,
        adder: adders.Adder | None = None,
    ) -> acme.Actor:
        return self._builder.make_actor(random_key, policy, adder, variable_source)

    def make_learner(
        self,
        random_key: jax.Array,
        networks: Networks,
        dataset: Iterator[Sample],
        logger_fn: Callable[[str], loggers.Logger],
        environment_spec: Any,
        replay_client: reverb.Client | None = None,
        counter: counting.Counter | None = None,
    ) -> Learner:
        self._builder.logger_fn = lambda: logger_fn("learner")
        return self._builder.make_learner(random_key, networks, dataset, replay_client, counter)
