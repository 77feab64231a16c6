"""The learner on Reverb, which is also an Acme learner."""

import time
from collections.abc import Iterator, Sequence

import acme
import jax
import reverb
from acme.utils import counting, loggers

from agent57_acme.agent.learner import Learner
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.replay.protocols import Sample
from agent57_acme.replay.reverb_table import REPLAY_TABLE, ReverbSource
from agent57_acme.system import machine

_PATIENCE_SECONDS = 5.0
_LOG_SECONDS = 1.0
_FILLING_SECONDS = 0.005


class ReverbLearner(Learner, acme.Learner):
    """`step` is `learn` for Acme's loops: it also waits for a batch, counts and logs."""

    def __init__(
        self,
        networks: Networks,
        key: jax.Array,
        batches: Iterator[Sample],
        client: reverb.Client | None,
        counter: counting.Counter | None,
        logger: loggers.Logger | None,
    ) -> None:
        if networks.config.learner.device == "gpu":
            machine.require_gpu("learner.device", machine.count_gpus())
        self._reverb = ReverbSource(batches, client, networks.config)
        super().__init__(networks, key, self._reverb)
        self._client, self._min_sequences = client, networks.config.replay.min_sequences
        self._counter, self._logger = counter or counting.Counter(), logger
        self._ready, self._logged = client is None, 0.0

    def replay_is_ready(self) -> bool:
        if not self._ready and self._client:
            size = self._client.server_info()[REPLAY_TABLE].current_size
            self._ready = size >= self._min_sequences
        return self._ready

    def step(self) -> None:
        """Makes one update. Returns without one while replay is filling, as `LocalLayout` needs."""
        if not self.replay_is_ready():
            # Without this, `DistributedLayout` would call `step` in a busy loop.
            time.sleep(_FILLING_SECONDS)
            return
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self.learn():
            if time.monotonic() >= deadline:
                return
        self._counter.increment(steps=1)
        if time.monotonic() - self._logged >= _LOG_SECONDS:
            self.log()

    def log(self) -> None:
        report, self._logged = self.take_report(), time.monotonic()
        counts = self._counter.increment(walltime=sum(report.seconds.values()))
        if self._logger and report.updates:
            self._logger.write({**report.metrics, **counts})

    def get_variables(self, names: Sequence[str]) -> list[Weights]:
        """Returns all of an actor's weights, under whatever names."""
        return [self.weights() for _ in names]

    def close(self) -> None:
        self._reverb.close()
        self._client = None  # Its channel holds sockets.
