"""Messages between nodes, as bytes in Reverb tables."""

import numpy as np
import reverb

_MAX_QUEUED = 100_000


class _Channel:
    def __init__(self, client: reverb.Client, name: str) -> None:
        self._client, self._name = client, name

    def send(self, message: bytes) -> None:
        self._client.insert([np.frombuffer(message, np.uint8)], {self._name: 1.0})

    def _info(self) -> reverb.reverb_types.TableInfo:
        return self._client.server_info()[self._name]

    def _read(self, count: int) -> list[bytes]:
        samples = self._client.sample(self._name, count, emit_timesteps=False)
        return [sample.data[0].tobytes() for sample in samples]


class Broadcast(_Channel):
    """Holds the newest message, for any number of readers."""

    _version = 0

    @staticmethod
    def table(name: str) -> reverb.Table:
        newest, oldest = reverb.selectors.Lifo(), reverb.selectors.Fifo()
        return reverb.Table(name, newest, oldest, 1, reverb.rate_limiters.MinSize(1))

    def poll(self) -> bytes | None:
        """Returns the message, unless there is none or this reader has had it."""
        version = self._info().rate_limiter_info.insert_stats.completed
        if version == self._version:
            return None
        self._version = version
        return self._read(1)[0]


class Mailbox(_Channel):
    """Holds every message until its one reader takes it."""

    @staticmethod
    def table(name: str) -> reverb.Table:
        return reverb.Table.queue(name, _MAX_QUEUED)

    def take(self) -> list[bytes]:
        count = self._info().current_size
        return self._read(count) if count else []
