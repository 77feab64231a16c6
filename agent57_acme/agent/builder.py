"""The one place that makes an agent's networks, learner, actors and evaluators."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from agent57_acme.agent.actor import Actor, WeightSource
from agent57_acme.agent.behaviour import ActorIndex, Behaviour, FixedBehaviour, MetaController
from agent57_acme.agent.checked_loss import checked_loss
from agent57_acme.agent.device_learner import DeviceLearner
from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.learner import Learner
from agent57_acme.agent.rollout import Rollout
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.bandit import History
from agent57_acme.algorithm.learning import LearnerState
from agent57_acme.algorithm.loss import LossOutput, q_loss
from agent57_acme.config import Config
from agent57_acme.environments.batch import BatchFactory, EnvironmentBatch
from agent57_acme.environments.spec import Spec, make_spec
from agent57_acme.environments.steps import Step
from agent57_acme.errors import InputError, describe_error
from agent57_acme.replay.protocols import BlockWriter
from agent57_acme.system.importing import import_function, under_its_name


class StartingPoint(NamedTuple):
    """What an actor or evaluator takes over from the run so far."""

    env_steps: int
    actor_statistics: dict[str, float]  # Of the intrinsic reward, such as NGU's mean distance.
    bandits: Mapping[str, list[History]]  # By node.


class Builder:
    """Every way of training or playing gets its parts here, so a subclass changes them in all.

    Override `loss` or a `make_` method. The `start_` methods add a run's seeds and saved state.
    """

    def __init__(self, config: Config) -> None:
        if config.builder.name and not _is_users(type(self)):
            raise InputError(
                f"builder.name is '{config.builder.name}', so make that class, and not "
                f"{type(self).__name__}."
            )
        self.config = config

    def make_networks(self, spec: Any) -> Networks:
        """Takes an Acme `EnvironmentSpec`, or anything with `observations` and `actions`."""
        if not isinstance(spec, Spec):
            spec = make_spec(spec.observations, spec.actions, self.config.env)
        return self._with_own_loss(Networks(spec, self.config))

    def loss(
        self,
        online: jax.Array,  # [T, B, value streams of every set of heads, A]
        target: jax.Array,  # The same from the target network.
        steps: Step,  # [T, B]
        probability: jax.Array,  # [B]; with which replay drew each sequence.
        legal: jax.Array | None,  # [T, B, A], if there is an action mask.
    ) -> tuple[jax.Array, LossOutput]:
        """Returns the Q loss, and the priorities [B] and metrics. It runs under `jax.jit`."""
        return q_loss(online, target, steps, probability, self.config, legal)

    def make_learner(
        self,
        random_key: jax.Array,
        networks: Networks,
        dataset: Any,
        replay_client: Any = None,
        counter: Any = None,
    ) -> Learner:
        """`dataset` is replay on the device. `Agent57Builder` also takes Reverb's batches."""
        return DeviceLearner(self._with_own_loss(networks), random_key, dataset)

    def make_behaviour(
        self, environments: int, index: ActorIndex | None, rng: np.random.Generator
    ) -> Behaviour:
        """Returns what picks the arm and the ε of a training actor's episodes."""
        return MetaController(self.config, environments, index, rng)

    def make_batched_actor(
        self,
        networks: Networks,
        environments: int,
        weight_source: WeightSource,
        behaviour: Behaviour,
        rng: np.random.Generator,
        **options: Any,
    ) -> Actor:
        """Every actor comes from here, whether it trains or evaluates. `options` are `Actor`'s."""
        networks = self._with_own_loss(networks)
        return Actor(networks, environments, weight_source, behaviour, rng, **options)

    def make_evaluation_actor(
        self,
        networks: Networks,
        environments: int,
        weight_source: WeightSource,
        rng: np.random.Generator,
        actor_statistics: dict[str, float] | None = None,
        arm: int = 0,
    ) -> Actor:
        """Returns an actor that plays `arm` with the evaluation ε, and records nothing."""
        behaviour = FixedBehaviour([arm] * environments, self.config.evaluation.epsilon)
        return self.make_batched_actor(
            networks, environments, weight_source, behaviour, rng, actor_statistics=actor_statistics
        )

    def make_evaluator(
        self,
        networks: Networks,
        environments: EnvironmentBatch,
        weight_source: WeightSource,
        rng: np.random.Generator,
        actor_statistics: dict[str, float],
        position: Callable[[], dict[str, float]] = dict,
    ) -> Evaluator:
        size = environments.size
        actor = self.make_evaluation_actor(networks, size, weight_source, rng, actor_statistics)
        return Evaluator(actor, environments, rng, position)

    def start_learner(
        self,
        networks: Networks,
        dataset: Any,
        saved: LearnerState | None,
        replay_client: Any = None,
    ) -> Learner:
        key = jax.random.PRNGKey(self.config.run.seed)
        learner = self.make_learner(key, networks, dataset, replay_client, None)
        if saved:
            learner.restore(saved)
        return learner

    def start_actor(
        self,
        networks: Networks,
        number: int,
        make_batch: BatchFactory,
        threads: int,
        weight_source: WeightSource,
        writer: BlockWriter,
        start: StartingPoint,
    ) -> Rollout:
        """Returns training actor `number` of a run, with its environments."""
        size, count = self.config.actor.environments, self.config.actor.count
        rng, seed = node_seeds(self.config, "actor", number, size, start.env_steps)
        behaviour = self.make_behaviour(size, ActorIndex(number, count), rng)
        options = {"trains": True, "writer": writer, "actor_statistics": start.actor_statistics}
        actor = self.make_batched_actor(networks, size, weight_source, behaviour, rng, **options)
        rollout = Rollout(actor, make_batch(size, seed, threads))
        rollout.restore_bandits(start.bandits, "actor", number)
        return rollout

    def start_evaluator(
        self,
        networks: Networks,
        number: int,
        make_batch: BatchFactory,
        threads: int,
        weight_source: WeightSource,
        position: Callable[[], dict[str, float]],
        start: StartingPoint,
    ) -> Evaluator:
        """Returns evaluator `number` of a run, with its environments."""
        size = self.config.evaluation.episodes
        rng, seed = node_seeds(self.config, "evaluator", number, size, start.env_steps)
        environments = make_batch(size, seed, threads)
        evaluator = self.make_evaluator(
            networks, environments, weight_source, rng, start.actor_statistics, position
        )
        evaluator.rollout.restore_bandits(start.bandits, "evaluator", number)
        return evaluator

    def overrides(self, method: str) -> bool:
        """Whether a user's subclass has replaced `method`."""
        owners = [cls for cls in type(self).__mro__ if method in vars(cls)]
        return bool(owners) and _is_users(owners[0])

    def _with_own_loss(self, networks: Networks) -> Networks:
        """Standard networks are returned as they are, so that they share compiled code."""
        if networks.builder is self or not any(map(self.overrides, ("loss", "make_networks"))):
            return networks
        return networks.customised(self, checked_loss(self.loss, self.config))


def load_builder(config: Config) -> Builder:
    """Returns the builder that `builder.name` names, or the standard one."""
    name, options = config.builder.name, config.builder.options
    if not name:
        return Builder(config)
    found: Any = import_function(name)
    if isinstance(found, Builder):  # It was given as an object, before start-up settled `config`.
        found = copy.copy(found)
        found.config = config
        return found
    if not (isinstance(found, type) and issubclass(found, Builder)):
        raise InputError(f"builder.name '{name}' must be a subclass of agent57_acme.Builder.")
    try:
        return found(config, **options)
    except InputError:
        raise
    except Exception as error:
        problem = describe_error(error, [found.__module__])
        raise InputError(f"Cannot make the builder '{name}': {problem}") from error


@contextlib.contextmanager
def naming_builder(
    builder: Builder | type[Builder] | None, config: Config | None
) -> Iterator[dict[str, str]]:
    """Yields the settings under which `load_builder` finds a builder that was given in Python."""
    kind = builder if isinstance(builder, type) else type(builder)
    if builder is not None and not issubclass(kind, Builder):
        raise InputError(f"builder is an agent57_acme.Builder or its class, not {builder!r}.")
    if isinstance(builder, Builder) and builder.config != config:
        raise InputError("The builder was made with other settings. Give both the same Config.")
    if builder is None:
        yield {}
    elif not _is_users(kind):
        yield {"builder.name": ""}
    else:
        with under_its_name(builder) as name:
            yield {"builder.name": name}


def make_networks(spec: Any, config: Config) -> Networks:
    """Returns the networks for an Acme `EnvironmentSpec`, or anything with its first two fields."""
    return load_builder(config).make_networks(spec)


def _is_users(cls: type) -> bool:
    return cls.__module__.partition(".")[0] != __name__.partition(".")[0]
