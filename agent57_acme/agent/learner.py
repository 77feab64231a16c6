"""Holds the learner's state and updates it from replay."""

import collections
import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.reports import NodeReport
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.learning import LearnerState, initial_learner_state, update
from agent57_acme.algorithm.not_finite import check_learning
from agent57_acme.config import Config
from agent57_acme.environments.steps import Metrics
from agent57_acme.replay.prefetch import device_sharding
from agent57_acme.replay.protocols import SampleSource
from agent57_acme.system.stopwatch import Stopwatch

_CALLS_IN_FLIGHT = 2
_CALLS_AVERAGED = 8
_SLOW_UPDATE_SECONDS = 0.5
_Output = TypeVar("_Output")

jitted_update = jax.jit(update, static_argnums=0, donate_argnums=1)
initial_state = jax.jit(  # It runs once, so optimising it would take longer than it saves.
    initial_learner_state, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0}
)
_copy = jax.jit(functools.partial(jax.tree.map, jnp.copy))


class Learner:
    updates: int
    _state: LearnerState
    _weights: Weights | None

    def __init__(self, networks: Networks, key: jax.Array, source: SampleSource) -> None:
        self._networks, self._source = networks, source
        self._recent: collections.deque[Metrics] = collections.deque(maxlen=_CALLS_AVERAGED)
        self.stopwatch = Stopwatch()
        self._lock = threading.RLock()  # Acme's layouts read the state from other threads.
        self._slow = True  # Whether an update takes long. It is assumed until one has been timed.
        self.restore(initial_state(networks, key))

    def learn(self, most: int = 1) -> int:
        """Starts up to `most` updates, without waiting. Returns how many; 0 without a batch."""
        sample = self._source.sample()
        self.stopwatch.lap("replay")
        if sample is None:
            return 0
        batch = sample.sequences, sample.probability
        priorities = self._advance(1, lambda state: jitted_update(self._networks, state, *batch))
        self._source.update_priorities(sample.keys, priorities)
        self.stopwatch.lap("replay")
        return 1

    def weights(self) -> Weights:
        """Returns a copy that later updates leave alone; the same one until there is an update."""
        with self._lock:
            if self._weights is None:
                self._weights = _copy(self._state.weights)
            return self._weights

    def save(self) -> LearnerState:
        with self._lock:
            return jax.tree.map(np.array, self._state)

    def restore(self, state: LearnerState) -> None:
        replicated = device_sharding(self._networks.config.learner.devices)
        self._state = _copy(jax.device_put(state, replicated))
        self._weights = None
        self.updates = self._reported_updates = int(state.updates)
        self._unreported_calls = 0

    def take_report(self) -> NodeReport:
        """Returns the mean metrics of the last few updates. Raises if any is not finite."""
        updates, self._reported_updates = self.updates - self._reported_updates, self.updates
        calls, self._unreported_calls = self._unreported_calls, 0
        metrics = _mean_metrics(jax.device_get(list(self._recent)[-calls:])) if calls else {}
        self.stopwatch.lap("update")
        check_learning(self._networks, metrics, self.updates)
        return NodeReport(
            "learner", updates=updates, metrics=metrics, seconds=self.stopwatch.take()
        )

    def _advance(
        self, updates: int, call: Callable[[LearnerState], tuple[LearnerState, _Output, Metrics]]
    ) -> _Output:
        """Hands the state to a device call that makes `updates`, and returns its other output."""
        waited = self._wait_for_update(_CALLS_IN_FLIGHT)
        with self._lock:
            self._state, output, metrics = call(self._state)
            self._weights = None
        self._recent.append(metrics)
        self.updates += updates
        self._unreported_calls += 1
        # Slow updates are not queued, since a save would have to wait for them all.
        if self._slow or waited > _SLOW_UPDATE_SECONDS:
            self._slow = self._wait_for_update(1) > _SLOW_UPDATE_SECONDS
        self.stopwatch.lap("update")
        return output

    def _wait_for_update(self, age: int) -> float:
        """Waits for the newest update if `age` is 1, and so on. Returns the seconds waited."""
        began = time.perf_counter()
        if len(self._recent) >= age:
            jax.block_until_ready(self._recent[-age])
        return time.perf_counter() - began


class Pacer:
    """Spreads updates evenly over steps, although sequences enter replay a block at a time."""

    def __init__(self, config: Config) -> None:
        replay = config.replay
        sequences_per_step = replay.samples_per_insert / replay.block_length
        self._updates_per_step = sequences_per_step / config.learner.batch_size
        self._owed = 1.0  # The first update comes as soon as replay is ready.

    def updates_due(self, steps: int) -> int:
        """Returns how many updates are due after `steps` more steps, once replay is ready."""
        due, self._owed = divmod(self._owed + steps * self._updates_per_step, 1)
        return int(due)


def _mean_metrics(updates: Sequence[Metrics]) -> dict[str, float]:
    return {name: float(np.mean([metrics[name] for metrics in updates])) for name in updates[0]}
