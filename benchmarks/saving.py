"""What checksums add to the time of saving a checkpoint."""

import statistics
import tempfile
import time
import zlib
from pathlib import Path
from unittest import mock

import jax
import numpy as np

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import learner_shapes
from agent57_acme.config import load_config
from agent57_acme.environments.batch import probe
from agent57_acme.environments.registry import batch_factory
from agent57_acme.runs.checkpoints import Checkpoints, Progress
from benchmarks.common import Results


def checksum_cost(environment: str, presets: str, pairs: int) -> Results:
    """Alternates saves with and without checksums, to the disk of the present directory."""
    config, rng = load_config(presets, {"env.name": environment}), np.random.default_rng(0)
    shapes = learner_shapes(Networks(probe(batch_factory(config.env)).spec, config))
    state = jax.tree.map(lambda x: np.asarray(rng.normal(size=x.shape), x.dtype), shapes)

    with tempfile.TemporaryDirectory(dir=".") as folder:

        def seconds_to_save() -> float:
            began = time.perf_counter()
            Checkpoints(Path(folder)).save(state, Progress(), {}, keep=1)
            return time.perf_counter() - began

        checked, unchecked = [], []
        for _ in range(pairs):
            checked.append(seconds_to_save())
            with mock.patch.object(zlib, "crc32", lambda data: 0):
                unchecked.append(seconds_to_save())
    return {
        "megabytes": sum(leaf.nbytes for leaf in jax.tree.leaves(state)) / 1e6,
        "seconds": statistics.median(checked),
        "seconds_without_checksums": statistics.median(unchecked),
        "ratio": statistics.median(np.divide(checked, unchecked).tolist()),
    }
