"""The builder with Reverb's tables, adder and dataset, behind the interface of Acme 0.4.0."""

import copy
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import acme
import jax
import launchpad as lp
import numpy as np
import reverb
from acme import adders
from acme.agents.jax import builders
from acme.jax import variable_utils
from acme.utils import counting, loggers

from agent57_acme.acme_api.acting import EvaluationActor, StepAdder, TrainingActor
from agent57_acme.acme_api.reverb_learner import ReverbLearner
from agent57_acme.agent.actor import WeightSource
from agent57_acme.agent.builder import Builder
from agent57_acme.agent.learner import Learner
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.config import Config
from agent57_acme.errors import InputError
from agent57_acme.replay.device import DeviceReplay
from agent57_acme.replay.protocols import Sample
from agent57_acme.replay.reverb_table import (
    ReverbWriter,
    make_replay_table,
    ratio_limiter,
    read_batches,
)

WEIGHTS = "weights"
_REMOTE_SECONDS = 0.2  # Between requests for weights, which slow the learner.


class Agent57Builder(Builder, builders.GenericActorLearnerBuilder):
    """Under Acme's layouts, pass the networks as the `policy_network` too."""

    limits_ratio = False  # Whether the table enforces `replay.samples_per_insert` in any layout.
    logger_fn: Callable[[], loggers.Logger | None] | None = None

    def __init__(
        self, config: Config, logger_fn: Callable[[], loggers.Logger | None] | None = None
    ) -> None:
        super().__init__(config)
        self.logger_fn = logger_fn

    def make_replay_tables(self, environment_spec: Any) -> list[reverb.Table]:
        """The table enforces `replay.samples_per_insert` if it has a node of its own.

        Elsewhere, as under `LocalLayout`, one thread acts and learns, and a ratio would block it.
        """
        if self.limits_ratio or is_in_reverb_node():
            limiter = ratio_limiter(self.config)
        else:
            limiter = reverb.rate_limiters.MinSize(self.config.replay.min_sequences)
        return [make_replay_table(self.config, limiter)]

    def make_dataset_iterator(self, replay_client: reverb.Client) -> Iterator[Sample]:
        return read_batches(replay_client, self.config.learner.batch_size)

    def make_writer(
        self, replay_client: reverb.Client, stopping: Callable[[], bool] = lambda: False
    ) -> ReverbWriter:
        """Returns what sends blocks of steps to Reverb, for a batched actor or for an adder."""
        return ReverbWriter(replay_client, self.config, stopping)

    def make_adder(self, replay_client: reverb.Client) -> adders.Adder:
        return StepAdder(self.make_writer(replay_client))

    def make_learner(
        self,
        random_key: jax.Array,
        networks: Networks,
        dataset: Iterator[Sample] | DeviceReplay,
        replay_client: reverb.Client | None = None,
        counter: counting.Counter | None = None,
    ) -> Learner:
        if isinstance(dataset, DeviceReplay):
            return super().make_learner(random_key, networks, dataset)
        networks, logger = self._with_own_loss(networks), self.logger_fn and self.logger_fn()
        return ReverbLearner(networks, random_key, dataset, replay_client, counter, logger)

    def make_actor(
        self,
        random_key: jax.Array,
        policy_network: Networks,
        adder: adders.Adder | None = None,
        variable_source: acme.VariableSource | None = None,
    ) -> acme.Actor:
        """Returns a batched actor of one environment, as Acme's. With no adder it evaluates."""
        if variable_source is None:
            raise ValueError("An actor needs a variable_source to get its weights from.")
        rng = np.random.default_rng(np.asarray(jax.random.key_data(random_key)))
        weights = _weight_source(variable_source)
        if adder is None:
            return EvaluationActor(self.make_evaluation_actor(policy_network, 1, weights, rng))
        behaviour = self.make_behaviour(1, None, rng)
        actor = self.make_batched_actor(policy_network, 1, weights, behaviour, rng, trains=True)
        return TrainingActor(actor, adder)

    def make_policy(self, *arguments: Any, **options: Any) -> Any:
        """Only `acme.jax.experiments` calls this, and its other calls have other arguments."""
        raise InputError("For acme.jax.experiments, pass agent57_acme.ExperimentBuilder(builder).")


def with_reverb(builder: Builder, **attributes: Any) -> Agent57Builder:
    """Returns a shallow copy of `builder` that is an `Agent57Builder`, with `attributes` set."""
    adapted: Any = copy.copy(builder)
    if type(builder) is Builder:
        adapted.__class__ = Agent57Builder
    elif not isinstance(builder, Agent57Builder):
        bases = type(builder), Agent57Builder
        adapted.__class__ = type(type(builder).__name__, bases, {"__module__": __name__})
    vars(adapted).update(attributes)
    return adapted


def is_in_reverb_node() -> bool:
    """Acme does not tell a builder which layout is asking, so this looks at the callers."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(None))
    return lp.ReverbNode.run.__code__ in callers


def _weight_source(variable_source: acme.VariableSource) -> WeightSource:
    if isinstance(variable_source, acme.VariableSource):
        return lambda: variable_source.get_variables([WEIGHTS])[0]
    return _RemoteWeights(variable_source)


class _RemoteWeights:
    """Fetches in the background, so that an actor never waits on a learner in another process."""

    def __init__(self, proxy: Any) -> None:
        self._client = variable_utils.VariableClient(proxy, WEIGHTS)
        self._due = 0.0

    def __call__(self) -> Weights:
        weights = self._client.params  # The first call waits.
        if time.monotonic() >= self._due:
            self._client.update()
            self._due = time.monotonic() + _REMOTE_SECONDS
        return weights
