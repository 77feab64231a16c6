"""The one place that wires tables, adder, dataset, learner and actors."""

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

from agent57_acme.acme_api.acme_actor import EvaluationActor, Outbox, TrainingActor
from agent57_acme.acme_api.adder import BlockAdder
from agent57_acme.acme_api.reverb_learner import AcmeLearner
from agent57_acme.agent.actor import Actor, WeightSource
from agent57_acme.agent.behaviour import ActorIndex
from agent57_acme.agent.rollout import make_training_actor
from agent57_acme.agent.single_actor import make_evaluation_actor
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.config import Config
from agent57_acme.replay.protocols import Sample
from agent57_acme.replay.reverb_table import make_replay_table, ratio_limiter, read_batches

WEIGHTS = "weights"
_REMOTE_SECONDS = 0.2  # The learner serves each request itself.


class Agent57Builder(builders.GenericActorLearnerBuilder):
    """Builds the agent for Acme's layouts. Pass the networks as `policy_network` too."""

    def __init__(
        self, config: Config, logger_fn: Callable[[], loggers.Logger | None] = lambda: None
    ) -> None:
        self._config, self._logger_fn = config, logger_fn

    def make_replay_tables(
        self, environment_spec: Any, limiter: reverb.rate_limiters.RateLimiter | None = None
    ) -> list[reverb.Table]:
        """By default the table holds `replay.samples_per_insert` if it has a node of its own.

        Elsewhere, as under `LocalLayout`, one thread acts and learns, and a ratio would block it.
        """
        if limiter is None and _is_in_reverb_node():
            limiter = ratio_limiter(self._config)
        limiter = limiter or reverb.rate_limiters.MinSize(self._config.replay.min_sequences)
        return [make_replay_table(self._config, limiter)]

    def make_dataset_iterator(self, replay_client: reverb.Client) -> Iterator[Sample]:
        return read_batches(replay_client, self._config.learner.batch_size)

    def make_adder(
        self, replay_client: reverb.Client, stopping: Callable[[], bool] = lambda: False
    ) -> BlockAdder:
        return BlockAdder(replay_client, self._config, stopping)

    def make_learner(
        self,
        random_key: jax.Array,
        networks: Networks,
        dataset: Iterator[Sample],
        replay_client: reverb.Client | None = None,
        counter: counting.Counter | None = None,
    ) -> AcmeLearner:
        return AcmeLearner(networks, random_key, dataset, replay_client, counter, self._logger_fn())

    def make_actor(
        self,
        random_key: jax.Array,
        policy_network: Networks,
        adder: adders.Adder | None = None,
        variable_source: acme.VariableSource | None = None,
    ) -> acme.Actor:
        """Returns an actor of one environment. Without an adder it evaluates arm 0."""
        if variable_source is None:
            raise ValueError("An actor needs a variable_source to get its weights from.")
        rng = np.random.default_rng(np.asarray(jax.random.key_data(random_key)))
        weights = weight_source(variable_source)
        if adder is None:
            return EvaluationActor(make_evaluation_actor(policy_network, weights, rng))
        outbox = Outbox()
        actor = make_training_actor(policy_network, 1, weights, outbox, rng)
        return TrainingActor(actor, outbox, adder)

    def make_batched_actor(
        self,
        rng: np.random.Generator,
        networks: Networks,
        adder: BlockAdder,
        variable_source: acme.VariableSource,
        place: ActorIndex,
        actor_statistics: dict[str, float],
    ) -> Actor:
        """Returns an actor of `actor.environments` environments."""
        size, weights = self._config.actor.environments, weight_source(variable_source)
        return make_training_actor(
            networks, size, weights, adder.writer, rng, place, actor_statistics
        )


def _is_in_reverb_node() -> bool:
    """Acme does not tell a builder which layout is asking, so this looks at the callers."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(None))
    return lp.ReverbNode.run.__code__ in callers


def weight_source(variable_source: acme.VariableSource) -> WeightSource:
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
