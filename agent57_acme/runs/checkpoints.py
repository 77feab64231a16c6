"""Checkpoints: a numbered folder each, with arrays in safetensors and the rest in JSON."""

import dataclasses
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from agent57_acme.algorithm.learning import LearnerState, initial_learner_state
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.errors import InputError
from agent57_acme.runs.arrays import fill_tree, name_arrays
from agent57_acme.runs.files import write_atomically, write_json

FORMAT_VERSION = 1
_WEIGHTS, _LEARNER, _PROGRESS = "weights.safetensors", "learner.safetensors", "progress.json"


@dataclasses.dataclass
class Progress:
    """How far a run has come, and what a saved policy needs beside its weights."""

    env_steps: int = 0
    learner_updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    evaluation_arm: int = 0
    carried: dict[str, float] = dataclasses.field(default_factory=dict)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, state: LearnerState, progress: Progress, keep: int) -> None:
        """Adds a checkpoint, whole or not at all, and then removes all but the newest `keep`."""
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
            raise FloatingPointError("The learner's state is not finite, so it was not saved.")
        existing = self._all()
        partial = self._folder / ".partial"
        partial.mkdir(parents=True, exist_ok=True)
        for name, tree in ((_WEIGHTS, state.weights), (_LEARNER, _without_weights(state))):
            write_atomically(partial / name, safetensors.numpy.save(name_arrays(tree)))
        counts = dataclasses.asdict(progress) | {"learner_updates": int(state.updates)}
        write_json(partial / _PROGRESS, {"format_version": FORMAT_VERSION, **counts})
        partial.rename(self._folder / f"{int(existing[-1].name) + 1 if existing else 1:08d}")
        for old in existing[: max(len(existing) + 1 - keep, 0)]:
            shutil.rmtree(old)

    def exists(self) -> bool:
        return bool(self._all())

    def check(self) -> None:
        """Raises if a file of the newest checkpoint is missing or cut short."""
        self.load_progress()
        for name in (_WEIGHTS, _LEARNER):
            self._read(name, lambda path: safetensors.safe_open(path, "numpy"))

    def load_progress(self) -> Progress:
        """Returns the newest checkpoint's progress, or a new run's if there is none."""
        if not self.exists():
            return Progress()
        content = self._read(_PROGRESS, lambda path: json.loads(path.read_bytes()))
        if (version := content.pop("format_version", None)) != FORMAT_VERSION:
            raise InputError(f"{self._folder} has format version {version}; upgrade agent57_acme.")
        return Progress(**content)

    def load_weights(self, networks: Networks) -> Weights:
        return fill_tree(
            networks.weight_shapes(), self._read(_WEIGHTS, safetensors.numpy.load_file)
        )

    def load_learner(self, networks: Networks) -> LearnerState:
        key = jax.ShapeDtypeStruct((2,), np.uint32)
        shapes = jax.eval_shape(lambda key: initial_learner_state(networks, key), key)
        state = fill_tree(
            _without_weights(shapes), self._read(_LEARNER, safetensors.numpy.load_file)
        )
        return state._replace(weights=self.load_weights(networks))

    def _all(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 8))

    def _read(self, name: str, reader: Callable[[Path], Any]) -> Any:
        if not self.exists():
            raise InputError(f"{self._folder} holds no checkpoint yet.")
        path = self._all()[-1] / name
        try:
            return reader(path)
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise InputError(
                f"Cannot read {path} ({error}). Move its folder away to use the one before."
            ) from error


def _without_weights(state: LearnerState) -> LearnerState:
    return state._replace(weights=None)  # type: ignore[arg-type]
