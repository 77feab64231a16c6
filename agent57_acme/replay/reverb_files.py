"""Reverb's own checkpoints, kept from overriding the settings of a resumed run."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

import reverb
import tensorflow as tf
from reverb.cc.checkpointing import checkpoint_pb2

from agent57_acme.errors import RunFailure
from agent57_acme.replay.reverb_table import REPLAY_TABLE

_TABLES = "tables.tfrecord"


def write_reverb_replay(client: reverb.Client, folder: Path) -> None:
    """Has the server, which is on this host, save into `folder`. It goes on serving meanwhile."""
    try:
        written = Path(client.checkpoint())
    except (RuntimeError, IndexError, ValueError) as error:  # The type follows Reverb's status.
        raise _as_os_error(str(error)) from error
    for path in written.iterdir():
        path.rename(folder / path.name)


def adapt_checkpoint(folder: Path, tables: Sequence[reverb.Table], adapted: Path) -> int:
    """Writes to `adapted` the items of replay under its present size, exponent and limiter.

    Reverb would silently restore the saved settings, and old messages in the other tables too.
    Returns the number of sequences.
    """
    (info,) = (table.info for table in tables if table.name == REPLAY_TABLE)
    try:
        records = list(tf.compat.v1.io.tf_record_iterator(str(folder / _TABLES)))
    except tf.errors.OpError as error:
        raise ValueError(error.message) from error
    (table,) = (
        table
        for table in map(checkpoint_pb2.PriorityTableCheckpoint.FromString, records)
        if table.table_name == REPLAY_TABLE
    )
    del table.items[: -info.max_size]  # The oldest come first.
    table.max_size = info.max_size
    table.sampler.CopyFrom(info.sampler_options)
    limits, count = info.rate_limiter_info, len(table.items)
    balanced = max(count - limits.min_size_to_sample, 0) * limits.samples_per_insert
    table.rate_limiter.CopyFrom(
        checkpoint_pb2.RateLimiterCheckpoint(
            samples_per_insert=limits.samples_per_insert,
            min_diff=limits.min_diff,
            max_diff=limits.max_diff,
            min_size_to_sample=limits.min_size_to_sample,
            insert_count=count,
            sample_count=int(balanced),
        )
    )
    try:
        with tf.io.TFRecordWriter(str(adapted / _TABLES)) as writer:
            writer.write(table.SerializeToString())
        for path in folder.iterdir():
            if path.name != _TABLES:
                (adapted / path.name).symlink_to(path)
    except (tf.errors.OpError, OSError) as error:
        # As a `RunFailure`, this is not mistaken for damage to the saved copy.
        cause = _as_os_error(str(error)).strerror or error
        raise RunFailure(f"Cannot write {adapted}, to restore replay: {cause}.") from error
    return count


def _as_os_error(message: str) -> OSError:
    """Reverb and TensorFlow give the cause of a failed write only in words."""
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO):
        if os.strerror(number) in message:
            return OSError(number, os.strerror(number))
    return OSError(message)
