"""Holds the learner's state and updates it from replay."""

import collections
import functools
import threading
import time
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agent57_acme.agent.protocols import Report, SampleSource
from agent57_acme.agent.stopwatch import Stopwatch
from agent57_acme.algorithm.intrinsic import Metrics
from agent57_acme.algorithm.learning import LearnerState, initial_learner_state, update
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.errors import InputError

_UPDATES_IN_FLIGHT = 2
_UPDATES_AVERAGED = 8
_SLOW_UPDATE_SECONDS = 0.5

_update = jax.jit(update, static_argnums=0, donate_argnums=1)
_initial_state = jax.jit(  # It runs once, so optimising it would take longer than it saves.
    initial_learner_state, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0}
)
_copy = jax.jit(functools.partial(jax.tree.map, jnp.copy))


def device_sharding(devices: int, *axes: str) -> NamedSharding | None:
    """Spreads arrays over the first `devices`: split along "batch" if named, else replicated."""
    if devices == 1:
        return None
    if devices > jax.local_device_count():
        raise InputError(f"learner.devices is {devices}, but JAX sees {jax.local_device_count()}.")
    mesh = Mesh(np.array(jax.local_devices()[:devices]), ("batch",))
    return NamedSharding(mesh, PartitionSpec(*axes))


class Learner:
    updates: int
    _state: LearnerState
    _weights: Weights | None

    def __init__(self, networks: Networks, key: jax.Array, source: SampleSource) -> None:
        self._networks, self._source = networks, source
        self._recent: collections.deque[Metrics] = collections.deque(maxlen=_UPDATES_AVERAGED)
        self.stopwatch = Stopwatch()
        self._lock = threading.RLock()  # Acme's layouts read the state from other threads.
        self._slow = True
        self.restore(_initial_state(networks, key))

    def step(self) -> bool:
        """Starts one update, without waiting for it. Returns False if no batch was ready."""
        sample = self._source.sample()
        self.stopwatch.lap("replay")
        if sample is None:
            return False
        waited = self._wait_for_update(_UPDATES_IN_FLIGHT)
        with self._lock:
            self._state, priorities, metrics = _update(
                self._networks, self._state, sample.sequences, sample.probability
            )
            self._weights = None
        self._recent.append(metrics)
        self.updates += 1
        if self._slow or waited > _SLOW_UPDATE_SECONDS:  # A queue of them would hold up a save.
            self._slow = self._wait_for_update(1) > _SLOW_UPDATE_SECONDS
        self.stopwatch.lap("update")
        self._source.update_priorities(sample.keys, priorities)
        self.stopwatch.lap("replay")
        return True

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

    def take_report(self) -> Report:
        """Returns the mean metrics of the last few updates. Raises if any is not finite."""
        updates, self._reported_updates = self.updates - self._reported_updates, self.updates
        metrics = _mean_metrics(jax.device_get(list(self._recent)[-updates:])) if updates else {}
        self.stopwatch.lap("update")
        for name, value in metrics.items():
            if not np.isfinite(value):
                raise FloatingPointError(
                    f"The learner's {name} is {value} at update {self.updates}."
                )
        return Report("learner", updates=updates, metrics=metrics, seconds=self.stopwatch.take())

    def _wait_for_update(self, age: int) -> float:
        """Waits for the newest update if `age` is 1, and so on. Returns the seconds waited."""
        began = time.perf_counter()
        if len(self._recent) >= age:
            jax.block_until_ready(self._recent[-age])
        return time.perf_counter() - began


def _mean_metrics(updates: Sequence[Metrics]) -> dict[str, float]:
    return {name: float(np.mean([metrics[name] for metrics in updates])) for name in updates[0]}
