"""Device replay on disk: runs of consecutive blocks, each a zstd-compressed safetensors file."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
import zstandard

from agent57_acme.environments.steps import Sequences
from agent57_acme.replay.device import DeviceReplay, Segment
from agent57_acme.replay.layout import count_bytes

_SEGMENT_BYTES = 2**24
_SUFFIX = ".safetensors.zst"


def write_device_replay(replay: DeviceReplay, folder: Path, threads: int) -> None:
    held, length = replay.held, max(_SEGMENT_BYTES // count_bytes(replay.block_shapes), 1)

    def write(start: int) -> None:
        segment = replay.segment(range(start, min(start + length, held.stop)))
        segment = segment._replace(blocks=segment.blocks - held.start)
        arrays = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(segment))}
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        path = folder / f"{start - held.start:010d}{_SUFFIX}"
        path.write_bytes(compressor.compress(safetensors.numpy.save(arrays)))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(write, held[::length]))


def read_device_replay(replay: DeviceReplay, folder: Path) -> int:
    """Fills an empty replay, which may be of another size. Returns the sequences that it holds.

    After any failure, replay is empty again.
    """
    try:
        for path in sorted(folder.glob(f"*{_SUFFIX}")):
            replay.extend(_read_segment(path, replay.block_shapes))
    except Exception:
        replay.clear()
        raise
    return replay.recount()


def count_saved_blocks(folder: Path) -> int:
    """Reads only the last file, since each is named after the number of its first block."""
    last = max(folder.glob(f"*{_SUFFIX}"), default=None)
    return int(last.name.removesuffix(_SUFFIX)) + len(_read_arrays(last)[0]) if last else 0


def _read_segment(path: Path, block_shapes: Sequences) -> Segment:
    return jax.tree.unflatten(jax.tree.structure(Segment(block_shapes, 0, 0)), _read_arrays(path))


def _read_arrays(path: Path) -> list[np.ndarray]:
    try:
        arrays = safetensors.numpy.load(zstandard.decompress(path.read_bytes()))
    except (zstandard.ZstdError, safetensors.SafetensorError) as error:
        raise ValueError(f"{path.name}: {error}") from error
    return [np.asarray(arrays[str(index)]) for index in range(len(arrays))]
