"""Feeds the learner from an iterator of host batches, without making it wait on a copy."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agent57_acme.environments.steps import Array
from agent57_acme.errors import InputError
from agent57_acme.replay.protocols import Sample
from agent57_acme.system.threads import BackgroundThread

_WAIT_SECONDS = 0.1
_Item = TypeVar("_Item")


def device_sharding(devices: int, *axes: str) -> NamedSharding | None:
    """Spreads arrays over the first `devices`: split along "batch" if named, else replicated."""
    if devices == 1:
        return None
    if devices > jax.local_device_count():
        raise InputError(f"learner.devices is {devices}, but JAX sees {jax.local_device_count()}.")
    mesh = Mesh(np.array(jax.local_devices()[:devices]), ("batch",))
    return NamedSharding(mesh, PartitionSpec(*axes))


class PrefetchingSource:
    """One thread reads batches, one copies them to the devices, and one sends priorities back."""

    def __init__(
        self,
        batches: Iterator[Sample],
        send_priorities: Callable[[np.ndarray, np.ndarray], None],
        devices: int,
    ) -> None:
        self._batches, self._send_priorities = batches, send_priorities
        self._sharding = device_sharding(devices, "batch")
        self._on_host: queue.Queue[Sample] = queue.Queue(maxsize=1)
        self._on_device: queue.Queue[Sample] = queue.Queue(maxsize=1)
        self._priorities: queue.Queue[tuple[Array, Array]] = queue.Queue()
        self._closed = threading.Event()
        self._threads: list[BackgroundThread] = []

    def sample(self) -> Sample | None:
        """The threads start here, since one that is blocked on an empty table cannot be stopped."""
        # `acme.jax.experiments` prefetches by itself, and requires one batch to be taken a step.
        is_prefetched = hasattr(self._batches, "retrieved_elements")
        jobs = [self._send] if is_prefetched else [self._read, self._copy, self._send]
        self._threads = self._threads or [BackgroundThread(job.__name__, job) for job in jobs]
        for thread in self._threads:
            thread.check()
        if is_prefetched:
            return self._to_device(next(self._batches))
        try:
            return self._on_device.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            return None

    def update_priorities(self, keys: Array, priorities: Array) -> None:
        self._priorities.put((keys, priorities))

    def close(self) -> None:
        """Ends the threads, and lets go of the iterator, which may hold a whole table."""
        self._closed.set()
        for thread in self._threads:
            thread.join(timeout=5)
        self._batches = iter(())

    def _read(self) -> None:
        for sample in self._batches:
            self._put(self._on_host, sample)
            if self._closed.is_set():
                return

    def _copy(self) -> None:
        for sample in self._drain(self._on_host):
            self._put(self._on_device, self._to_device(sample))

    def _to_device(self, sample: Sample) -> Sample:
        arrays = jax.device_put((sample.sequences, sample.probability), self._sharding)
        sequences, probability = jax.block_until_ready(arrays)
        return Sample(sequences, probability, sample.keys)

    def _send(self) -> None:
        for keys, priorities in self._drain(self._priorities):
            priorities = np.asarray(priorities)
            if not np.isfinite(priorities).all():  # Reverb would accept infinity.
                raise FloatingPointError("The learner's TD errors are not finite.")
            self._send_priorities(np.asarray(keys), priorities)

    def _put(self, destination: queue.Queue[Sample], sample: Sample) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                destination.put(sample, timeout=_WAIT_SECONDS)
                return

    def _drain(self, source: queue.Queue[_Item]) -> Iterator[_Item]:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Empty):
                yield source.get(timeout=_WAIT_SECONDS)
