"""Sequences in a Reverb table.

Each block is appended once, and an item refers to consecutive blocks, so overlapping sequences
share storage. An item's columns are the leaves of `Sequences`, in order.
"""

import collections
import contextlib
from collections.abc import Callable, Iterator

import jax
import numpy as np
import reverb

from agent57_acme.config import Config
from agent57_acme.environments.steps import Sequences
from agent57_acme.replay.prefetch import PrefetchingSource
from agent57_acme.replay.protocols import Block, Sample
from agent57_acme.system.stopwatch import Stopwatch

REPLAY_TABLE = "replay"
_FLUSH_TIMEOUT_MS = 100
_MAX_PENDING_ITEMS = 48  # Reverb logs a warning for each one beyond 50.
_ENDLESS = 2**62
_INFO_FIELDS = len(reverb.SampleInfo._fields)  # They come first, and Reverb 0.7.2 has one more.


def make_replay_table(config: Config, limiter: reverb.rate_limiters.RateLimiter) -> reverb.Table:
    return reverb.Table(
        name=REPLAY_TABLE,
        sampler=reverb.selectors.Prioritized(config.replay.priority_exponent),
        remover=reverb.selectors.Fifo(),
        max_size=config.replay.max_sequences,
        rate_limiter=limiter,
    )


def ratio_limiter(config: Config) -> reverb.rate_limiters.RateLimiter:
    """Holds actors and learner to `replay.samples_per_insert`.

    The tolerance is computed so that no setting can deadlock. It covers a batch and one block from
    every environment, twice over, which lets either side work while the other is mid-way.
    """
    replay = config.replay
    if not replay.samples_per_insert:
        return reverb.rate_limiters.MinSize(replay.min_sequences)
    burst = config.actor.count * config.actor.environments * replay.samples_per_insert
    slack = 2.0 * max(config.learner.batch_size, burst, replay.samples_per_insert)
    return reverb.rate_limiters.SampleToInsertRatio(
        replay.samples_per_insert, replay.min_sequences, slack
    )


def is_starved(client: reverb.Client, batch_size: int) -> bool:
    """Whether the limiter is holding back the next batch until more sequences are inserted."""
    info = client.server_info()[REPLAY_TABLE]
    limits = info.rate_limiter_info
    allowed = limits.insert_stats.completed * limits.samples_per_insert - limits.min_diff
    unread = allowed - limits.sample_stats.completed
    return info.current_size < limits.min_size_to_sample or unread < batch_size


class ReverbWriter:
    """Blocks while the table does, so that memory stays flat when replay stops accepting."""

    def __init__(
        self, client: reverb.Client, config: Config, stopping: Callable[[], bool] = lambda: False
    ) -> None:
        self._client, self._stopping = client, stopping
        self._blocks = config.replay.sequence_blocks
        self._writer: reverb.TrajectoryWriter | None = None
        self._histories: list[collections.deque[list[object]]] = []
        self._stopwatch, self._inserted = Stopwatch(), 0

    def write(self, block: Block) -> None:
        *stepwise, core_state = map(np.asarray, jax.tree.leaves(block.steps))
        count = len(core_state)
        writer = self._writer or self._open(count, len(stepwise) + 1)
        priorities = None if block.priority is None else np.asarray(block.priority).tolist()
        self._stopwatch.lap("elsewhere")
        for environment, history in enumerate(self._histories):
            writer.append(
                [*(to_changes(x[environment]) for x in stepwise), core_state[environment]]
            )
            history.append([next(iter(column[-1])) for column in writer.history])
            if priorities:
                *spans, states = zip(*history, strict=True)
                item = [reverb.TrajectoryColumn(span) for span in spans]
                item.append(reverb.TrajectoryColumn(states[:1], squeeze=True))
                writer.create_item(REPLAY_TABLE, priorities[environment], item)
                self._stopwatch.lap("insert")
                self.flush(pending=_MAX_PENDING_ITEMS)
                self._stopwatch.lap("insert_wait")
                self._inserted += 1

    def take_metrics(self) -> dict[str, float]:
        """Returns the seconds that a sequence has lately taken to write, and has waited."""
        seconds, inserted, self._inserted = self._stopwatch.take(), self._inserted, 0
        names = ("insert", "insert_wait") if inserted else ()
        return {f"{name}_seconds": seconds[name] / inserted for name in names}

    def flush(self, pending: int = 0) -> None:
        """Waits until at most `pending` items are unconfirmed, or the run is stopping."""
        while self._writer and not self._stopping():
            with contextlib.suppress(reverb.DeadlineExceededError):
                self._writer.flush(pending, timeout_ms=_FLUSH_TIMEOUT_MS)
                return

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = self._client = None
        self._histories.clear()

    def _open(self, environments: int, columns: int) -> reverb.TrajectoryWriter:
        alive = environments * self._blocks
        self._writer = self._client.trajectory_writer(alive, get_signature_timeout_ms=None)
        for column in range(columns):
            self._writer.configure((column,), num_keep_alive_refs=alive, max_chunk_length=1)
        self._histories = [collections.deque(maxlen=self._blocks) for _ in range(environments)]
        return self._writer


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


def read_batches(client: reverb.Client, batch_size: int) -> Iterator[Sample]:
    """Yields batches for ever, each in new arrays. Blocks while the table's limiter does."""
    # `Client.sample` would ask for one item at a time, at a round trip each.
    sampler = client._client.NewSampler(REPLAY_TABLE, _ENDLESS, batch_size)
    while True:
        keys, probability = np.empty(batch_size, np.uint64), np.empty(batch_size, np.float32)
        for row in range(batch_size):
            sample = sampler.GetNextTrajectory()
            (keys[row], probability[row]), item = sample[:2], sample[_INFO_FIELDS:]
            if row == 0:
                arrays = [np.empty((batch_size, *part.shape), part.dtype) for part in item]
            for array, part in zip(arrays, item, strict=True):
                array[row] = part
        *stepwise, core_state = arrays  # Each of the first is [B, blocks, block_length, ...].
        joined = [from_changes(x).reshape(batch_size, -1, *x.shape[3:]) for x in stepwise]
        sequences = Sequences(joined[:-1], joined[-1], core_state)
        yield Sample(sequences, probability, keys.view(np.uint32).reshape(batch_size, 2))


def to_changes(block: np.ndarray) -> np.ndarray:  # [block_length, ...]
    """Turns bytes into their changes from the step before, which compress far better."""
    if block.dtype != np.uint8:
        return block
    changes = block.copy()
    changes[1:] ^= block[:-1]
    return changes


def from_changes(blocks: np.ndarray) -> np.ndarray:  # [B, blocks, block_length, ...]
    """Undoes `to_changes`, in place."""
    if blocks.dtype == np.uint8:
        for time in range(1, blocks.shape[2]):
            blocks[:, :, time] ^= blocks[:, :, time - 1]
    return blocks
