"""Device replay on disk: runs of consecutive blocks, each a zstd-compressed safetensors file."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
import zstandard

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
    """Fills an empty replay, which may be of another size. Returns the sequences that it holds."""
    structure = jax.tree.structure(Segment(replay.block_shapes, 0, 0))
    for path in sorted(folder.glob(f"*{_SUFFIX}")):
        try:
            arrays = safetensors.numpy.load(zstandard.decompress(path.read_bytes()))
        except zstandard.ZstdError as error:
            replay.clear()
            raise ValueError(f"{path.name}: {error}") from error
        leaves = [np.asarray(arrays[str(index)]) for index in range(len(arrays))]
        replay.extend(jax.tree.unflatten(structure, leaves))
    return replay.recount()
