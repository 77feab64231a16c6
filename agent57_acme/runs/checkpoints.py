"""Checkpoints: a numbered folder each, with arrays in safetensors and the rest in JSON."""

import dataclasses
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import safetensors
import safetensors.numpy

from agent57_acme.algorithm.bandit import History
from agent57_acme.algorithm.learning import LearnerState, learner_shapes
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.algorithm.steps import Tree
from agent57_acme.errors import InputError
from agent57_acme.runs.arrays import fill_tree, name_arrays
from agent57_acme.runs.files import Shelf, write_atomically, write_json, writing

FORMAT_VERSION = 2
_WEIGHTS, _LEARNER = "weights.safetensors", "learner.safetensors"
_PROGRESS, _BANDITS, _BEST = "progress.json", "bandits.json", "best.safetensors"
_DAMAGE = (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError)

Bandits = dict[str, list[History]]  # By node.
_Result = TypeVar("_Result")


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
    """Readers get the newest checkpoint that is whole, even while a run adds and removes them."""

    def __init__(self, folder: Path) -> None:
        self._shelf, self._best = Shelf(folder), folder / _BEST

    def save(self, state: LearnerState, progress: Progress, bandits: Bandits, keep: int) -> None:
        """Adds a checkpoint, whole or not at all, and then removes all but the newest `keep`."""
        if not _is_finite(state):
            raise FloatingPointError("The learner's state is not finite, so it was not saved.")
        counted = dataclasses.replace(progress, learner_updates=int(state.updates))
        with self._shelf.add(keep) as folder:
            for name, tree in ((_WEIGHTS, state.weights), (_LEARNER, _without_weights(state))):
                (folder / name).write_bytes(safetensors.numpy.save(name_arrays(tree)))
            (folder / _BANDITS).write_text(json.dumps(bandits))
            write_json(folder / _PROGRESS, _progress_to_json(counted))

    def save_best(self, weights: Tree, progress: Progress, mean_return: float) -> None:
        """Keeps the very weights that an evaluation played, which no checkpoint need hold."""
        if _is_finite(weights):
            meta = {
                "progress": json.dumps(_progress_to_json(progress)),
                "return": str(mean_return),
            }
            with writing(self._best):
                self._best.parent.mkdir(exist_ok=True)
            write_atomically(self._best, safetensors.numpy.save(name_arrays(weights), meta))

    def exists(self) -> bool:
        return bool(self._shelf.folders())

    def set_aside_damaged(self) -> list[str]:
        """Renames those newer than the newest whole checkpoint, and returns a warning for each."""
        warnings = []
        for folder in reversed(self._shelf.folders()):
            if not (damage := _damage(folder)):
                break
            folder.rename(folder.with_suffix(".damaged"))
            warnings.append(f"Warning: {damage}, so the checkpoint before it is used.")
        return warnings

    def forget_best(self) -> None:
        self._best.unlink(missing_ok=True)

    def best_return(self) -> float:
        try:
            with safetensors.safe_open(self._best, "numpy") as file:
                return float(file.metadata()["return"])
        except _DAMAGE:
            return -math.inf

    def load_progress(self) -> Progress:
        """Returns a new run's if there is no checkpoint."""
        return self._read(_read_progress) if self.exists() else Progress()

    def load_bandits(self) -> Bandits:
        return self._read(_read_bandits) if self.exists() else {}

    def load_policy(self, networks: Networks, which: str = "newest") -> tuple[Weights, Progress]:
        if which == "newest":
            arrays, progress = self._read(
                lambda folder: (_read_arrays(folder / _WEIGHTS), _read_progress(folder))
            )
        elif which == "best":
            arrays, progress = self._read_best()
        else:
            raise InputError(f"The checkpoint is 'newest' or 'best', not {which!r}.")
        return fill_tree(networks.weight_shapes(), arrays), progress

    def load_learner(self, networks: Networks) -> LearnerState:
        shapes = learner_shapes(networks)
        weights, rest = self._read(
            lambda folder: (_read_arrays(folder / _WEIGHTS), _read_arrays(folder / _LEARNER))
        )
        state = fill_tree(_without_weights(shapes), rest)
        return state._replace(weights=fill_tree(shapes.weights, weights))

    def _read(self, reader: Callable[[Path], _Result]) -> _Result:
        folders, problems = self._shelf.folders(), []
        for folder in reversed(folders):
            try:
                if not (damage := _damage(folder)):
                    return reader(folder)
            except OSError as error:
                damage = f"{folder} cannot be read ({error})"
            if not folder.exists():  # A run has replaced it meanwhile.
                return self._read(reader)
            problems.append(damage)
        if problems:
            raise InputError(f"{problems[0]}, and no earlier checkpoint is whole.")
        raise InputError(f"{self._shelf.path} holds no checkpoint yet.")

    def _read_best(self) -> tuple[dict[str, np.ndarray], Progress]:
        if self.best_return() == -math.inf:
            raise InputError(f"{self._shelf.path} holds no best weights: none were evaluated.")
        with safetensors.safe_open(self._best, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return arrays, _progress_from_json(json.loads(file.metadata()["progress"]), self._best)


def _damage(folder: Path) -> str | None:
    """Says which file of a checkpoint is missing or cut short, if any is."""
    checks: dict[str, Callable[[], object]] = {
        _PROGRESS: lambda: _read_progress(folder),
        _BANDITS: lambda: _read_bandits(folder),
        _WEIGHTS: lambda: safetensors.safe_open(folder / _WEIGHTS, "numpy"),
        _LEARNER: lambda: safetensors.safe_open(folder / _LEARNER, "numpy"),
    }
    for name, check in checks.items():
        try:
            check()
        except InputError:
            raise
        except PermissionError as error:
            raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from error
        except _DAMAGE as error:
            return f"{folder / name} is damaged ({error})"
    return None


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(path.read_bytes())


def _read_progress(folder: Path) -> Progress:
    return _progress_from_json(json.loads((folder / _PROGRESS).read_bytes()), folder)


def _read_bandits(folder: Path) -> Bandits:
    if json.loads((folder / _PROGRESS).read_bytes())["format_version"] == 1:  # It saved none.
        return {}
    return json.loads((folder / _BANDITS).read_bytes())


def _progress_to_json(progress: Progress) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **dataclasses.asdict(progress)}


def _progress_from_json(content: dict[str, Any], source: Path) -> Progress:
    if (version := content["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{source} has format version {version}; upgrade agent57_acme.")
    return Progress(**{key: value for key, value in content.items() if key != "format_version"})


def _is_finite(tree: Tree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def _without_weights(state: LearnerState) -> LearnerState:
    return state._replace(weights=None)  # type: ignore[arg-type]
