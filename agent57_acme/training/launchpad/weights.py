"""Weights on their way from the learner to actors, through a one-item table."""

import queue
import time
from collections.abc import Callable

import reverb
import safetensors.numpy

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.replay.layout import count_bytes
from agent57_acme.runs.arrays import fill_tree, name_arrays
from agent57_acme.system.threads import BackgroundThread
from agent57_acme.training.launchpad.channels import Broadcast

WEIGHTS_TABLE = "weights"
_MIN_SECONDS = 0.1
_MAX_PUBLISHING_SHARE = 0.03  # Of one core.


def _link_seconds(networks: Networks) -> float:
    """Returns the shortest time between refreshes that `actor.weight_bandwidth` allows."""
    actor = networks.config.actor
    megabytes = actor.count * count_bytes(networks.weight_shapes()) / 1e6
    return max(megabytes / actor.weight_bandwidth, _MIN_SECONDS)


class WeightPublisher:
    """Serialises and sends in a thread, so the learner pays only for a copy on its device."""

    def __init__(self, client: reverb.Client, networks: Networks) -> None:
        self._channel, self._period = Broadcast(client, WEIGHTS_TABLE), _link_seconds(networks)
        self._pending: queue.SimpleQueue[Weights] = queue.SimpleQueue()
        self._due = 0.0
        self._thread = BackgroundThread("publish_weights", self._publish)

    def offer(self, weights: Callable[[], Weights]) -> None:
        """Publishes `weights()` if it is time to."""
        self._thread.check()
        if time.monotonic() >= self._due:
            self._due = float("inf")
            self._pending.put(weights())

    def _publish(self) -> None:
        while True:
            weights, began = self._pending.get(), time.thread_time()
            self._channel.send(safetensors.numpy.save(name_arrays(weights)))
            cost = time.thread_time() - began
            self._due = time.monotonic() + max(self._period, cost / _MAX_PUBLISHING_SHARE)


class WeightSubscriber:
    """Returns the same object until newer weights are published. The first call waits for some."""

    def __init__(self, client: reverb.Client, networks: Networks) -> None:
        self._channel, self._period = Broadcast(client, WEIGHTS_TABLE), _link_seconds(networks)
        self._shapes = networks.weight_shapes()
        self._weights: Weights | None = None
        self._due = 0.0

    def __call__(self) -> Weights:
        while self._weights is None or time.monotonic() >= self._due:
            if message := self._channel.poll():
                self._weights = fill_tree(self._shapes, safetensors.numpy.load(message))
                self._due = time.monotonic() + self._period
            elif self._weights is None:
                time.sleep(0.05)
            else:
                break
        return self._weights
