"""The learner's side of the Reverb table."""

from collections.abc import Iterator

import numpy as np
import reverb

from agent57_acme.config import Config
from agent57_acme.replay.prefetch import PrefetchingSource
from agent57_acme.replay.protocols import Sample
from agent57_acme.replay.reverb_table import REPLAY_TABLE


class ReverbSource(PrefetchingSource):
    """Takes the batches of `read_batches`. Without a client, priorities stay as they are."""

    def __init__(
        self, batches: Iterator[Sample], client: reverb.Client | None, config: Config
    ) -> None:
        self._client = client
        super().__init__(batches, self._mutate, config.learner.devices)

    def close(self) -> None:
        super().close()
        self._client = None

    def _mutate(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        if self._client:
            whole_keys = np.ascontiguousarray(keys).view(np.uint64)[:, 0]
            updates = dict(zip(whole_keys.tolist(), priorities.tolist(), strict=True))
            self._client.mutate_priorities(REPLAY_TABLE, updates)
