"""An estimate of the disk that a run will take."""

import collections
import os
import shutil
from pathlib import Path

from rich.filesize import decimal

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.replay.device import ring_rows
from agent57_acme.replay.layout import compressed_block_bytes, count_bytes
from agent57_acme.runs.directory import RunDirectory

_WEIGHTS_IN_A_CHECKPOINT = 4  # Online, target and Adam's two moments.


def describe_disk(networks: Networks, directory: RunDirectory) -> str:
    """Counts two copies of replay, and one more checkpoint, as there are while a save lasts."""
    config, run = networks.config, networks.config.run
    copies = _WEIGHTS_IN_A_CHECKPOINT * (run.checkpoints_kept + 1) + 1  # The last is the best.
    needs: dict[Path, float] = collections.defaultdict(float)
    needs[directory.path] += copies * count_bytes(networks.weight_shapes())
    if run.save_replay:
        place = directory.path / Path(run.replay_directory).expanduser()
        needs[place] += 2 * ring_rows(config) * compressed_block_bytes(networks)
    return " ".join(
        f"Writing to {path}, which needs up to {decimal(int(need))} of disk; "
        f"{decimal(_free_bytes(path))} is free."
        for path, need in needs.items()
    )


def _free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(filter(os.path.exists, (path, *path.parents)))).free
