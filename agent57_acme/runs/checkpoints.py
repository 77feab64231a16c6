"""Checkpoints: a numbered folder each, with arrays in safetensors and the rest in JSON.

progress.json has a checksum of its own, those of the other files, and the id of the run.
"""

import contextlib
import dataclasses
import json
import math
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors
import safetensors.numpy

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.bandit import History
from agent57_acme.algorithm.learning import LearnerState, learner_shapes
from agent57_acme.environments.steps import Tree
from agent57_acme.errors import InputError
from agent57_acme.runs.arrays import fill_tree, name_arrays
from agent57_acme.runs.files import (
    NumberedFolders,
    set_aside,
    write_atomically,
    write_json,
    write_to_disk,
    writing,
)
from agent57_acme.runs.formats import UNKNOWN_RUN, seal, unseal, upgrade_progress
from agent57_acme.system.terminal import warn

_WEIGHTS, _LEARNER = "weights.safetensors", "learner.safetensors"
_PROGRESS, _BANDITS, BEST = "progress.json", "bandits.json", "best.safetensors"
_DAMAGE = (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError)

Bandits = dict[str, list[History]]  # By node.
Arrays = dict[str, np.ndarray]


@dataclasses.dataclass
class Progress:
    """How far a run has come, and what a saved policy needs beside its weights."""

    env_steps: int = 0
    learner_updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    evaluation_arm: int = 0
    carried: dict[str, float] = dataclasses.field(default_factory=dict)
    arm_is_provisional: bool = False  # The arms have yet to be compared on these weights.


class SavedWeights(NamedTuple):
    arrays: Arrays
    progress: Progress
    which: str  # "newest", "best" or a checkpoint's number.


class _Header(NamedTuple):
    progress: Progress
    checksums: dict[str, int | None]  # By file. None stands for one that was never taken.


class _Checkpoint(NamedTuple):
    """One that has been read and found whole."""

    number: int
    progress: Progress
    files: dict[str, bytes]  # By name.


class _DamageError(Exception):
    """Its message names the file and says what is wrong with it."""


class Checkpoints:
    """Readers get the newest checkpoint that is whole, even while a run adds and removes them.

    Only what was saved under one of `run_ids` is read, unless none is given. The last is written.
    """

    def __init__(self, folder: Path, run_ids: Sequence[str] = ()) -> None:
        self._numbered, self._best, self._run_ids = NumberedFolders(folder), folder / BEST, run_ids

    def save(self, state: LearnerState, progress: Progress, bandits: Bandits, keep: int) -> None:
        """Adds a checkpoint, whole or not at all, and then removes all but the newest `keep`."""
        if not _is_finite(state):
            raise FloatingPointError("The learner's state is not finite, so it was not saved.")
        counted = dataclasses.replace(progress, learner_updates=int(state.updates))
        contents: dict[str, Callable[[], bytes]] = {
            _LEARNER: lambda: safetensors.numpy.save(name_arrays(_without_weights(state))),
            _WEIGHTS: lambda: safetensors.numpy.save(name_arrays(state.weights)),
            _BANDITS: lambda: json.dumps(bandits).encode(),
        }
        checksums: dict[str, int | None] = {}
        with self._numbered.add(keep) as folder, ThreadPoolExecutor(1) as pool:
            for name, serialise in contents.items():
                data = serialise()
                checksum = pool.submit(zlib.crc32, data)  # It runs while the disk is busy.
                write_to_disk(folder / name, data)
                checksums[name] = checksum.result()
            write_json(folder / _PROGRESS, self._seal(_Header(counted, checksums)))

    def save_best(self, weights: Tree, progress: Progress, mean_return: float) -> None:
        """Keeps the very weights that an evaluation played, which no checkpoint need hold."""
        if _is_finite(weights):
            arrays, score = name_arrays(weights), str(mean_return)
            header = _Header(progress, {BEST: _best_checksum(arrays, score)})
            metadata = {"progress": json.dumps(self._seal(header)), "return": score}
            with writing(self._best):
                self._best.parent.mkdir(exist_ok=True)
            write_atomically(self._best, safetensors.numpy.save(arrays, metadata))

    def save_arm(self, arm: int) -> None:
        """Records the arm that did best on the newest checkpoint's weights."""
        folder = self._numbered.folders()[-1]
        progress, checksums = self._read_header(folder)
        settled = dataclasses.replace(progress, evaluation_arm=arm, arm_is_provisional=False)
        write_json(folder / _PROGRESS, self._seal(_Header(settled, checksums)))

    def exists(self) -> bool:
        return bool(self._numbered.folders())

    def numbers(self) -> list[int]:
        return [int(folder.name) for folder in self._numbered.folders()]

    def saved_run_ids(self) -> list[str]:
        """Returns the ids in the checkpoints, for a run that has lost its own list."""
        ids = []
        for folder in self._numbered.folders():
            try:
                ids.append(unseal((folder / _PROGRESS).read_bytes(), folder)["run_id"])
            except _DAMAGE:
                continue
        return list(dict.fromkeys(ids))

    def set_aside_damaged(self) -> None:
        """Renames damaged best weights, and checkpoints newer than the newest that is whole."""
        _, passed_over = self._find()
        for folder in passed_over:
            set_aside(folder)
        try:
            self._read_best()
        except _DamageError as damage:
            warn(f"{damage}, so it is kept as {set_aside(self._best).name}.")

    def return_to(self, which: str) -> None:
        """Copies a checkpoint to be the newest. Later ones stay until they are pruned."""
        source = self._folder(which)
        if source != self._numbered.folders()[-1]:
            with self._numbered.add(keep=None) as folder:
                shutil.copytree(source, folder, dirs_exist_ok=True)

    def best_return(self) -> float:
        try:
            best = self._read_best()
        except _DamageError:
            best = None
        return best[1] if best else -math.inf

    def load_progress(self, which: str = "newest") -> Progress:
        """Returns a new run's if there is no checkpoint."""
        if which == "newest" and not self.exists():
            return Progress()
        return self._read(which).progress

    def load_bandits(self) -> Bandits:
        return json.loads(self._read().files.get(_BANDITS, "{}")) if self.exists() else {}

    def load_weights(self, which: str | int = "newest") -> SavedWeights:
        """`which` is "newest", "best" or a number. If damage rules it out, the result says so."""
        if which == "best":
            try:
                best = self._read_best()
            except _DamageError as damage:
                raise InputError(f"{damage}. {self._choices()}") from damage
            if not best:
                raise InputError(
                    f"{self._numbered.path} holds no best weights: none were evaluated."
                )
            return best[0]
        # Playing needs no more than the weights, but a checkpoint is trusted as a whole.
        saved, passed_over = self._find() if which == "newest" else (self._read(str(which)), [])
        name = "newest" if which == "newest" and not passed_over else str(saved.number)
        return SavedWeights(safetensors.numpy.load(saved.files[_WEIGHTS]), saved.progress, name)

    def load_policy(
        self, networks: Networks, which: str | int = "newest"
    ) -> tuple[Weights, Progress]:
        saved = self.load_weights(which)
        return fill_tree(networks.weight_shapes(), saved.arrays), saved.progress

    def load_learner(self, networks: Networks) -> LearnerState | None:
        if not self.exists():
            return None
        shapes, files = learner_shapes(networks), self._read().files
        weights, rest = (safetensors.numpy.load(files[name]) for name in (_WEIGHTS, _LEARNER))
        state = fill_tree(_without_weights(shapes), rest)
        return state._replace(weights=fill_tree(shapes.weights, weights))

    def _read(self, which: str = "newest") -> _Checkpoint:
        if which == "newest":
            return self._find()[0]
        try:
            return self._read_whole(self._folder(which))
        except _DamageError as damage:
            raise InputError(f"{damage}. {self._choices()}") from damage

    def _find(self) -> tuple[_Checkpoint, list[Path]]:
        """Reads the newest whole checkpoint. Also returns the damaged ones that are newer."""
        damaged: dict[Path, _DamageError] = {}
        for folder in reversed(self._numbered.folders()):
            try:
                result = self._read_whole(folder)
            except _DamageError as damage:
                if not folder.exists():  # A run has replaced it meanwhile.
                    return self._find()
                damaged[folder] = damage
                continue
            for problem in damaged.values():
                warn(f"{problem}, so checkpoint {int(folder.name)} is used instead.")
            return result, list(damaged)
        if damaged:
            newest = next(iter(damaged.values()))
            best = " The best weights can still be played." * (self.best_return() > -math.inf)
            raise InputError(f"{newest}, and no earlier checkpoint is whole.{best}")
        raise InputError(f"{self._numbered.path} holds no checkpoint yet.")

    def _folder(self, which: str) -> Path:
        for folder in self._numbered.folders():
            if which.isdecimal() and which.lstrip("0") == folder.name.lstrip("0"):
                return folder
        raise InputError(f"{self._numbered.path} has no checkpoint {which!r}. {self._choices()}")

    def _choices(self) -> str:
        numbers = ", ".join(map(str, self.numbers())) or "none"
        return f"A checkpoint is 'newest', 'best' or one of the numbers kept: {numbers}."

    def _read_whole(self, folder: Path) -> _Checkpoint:
        header, files = self._read_header(folder), {}
        for name, checksum in header.checksums.items():
            with _blaming(folder / name):
                files[name] = _read_verified(folder / name, checksum)
        return _Checkpoint(int(folder.name), header.progress, files)

    def _read_header(self, folder: Path) -> _Header:
        with _blaming(path := folder / _PROGRESS):
            return self._unseal(path.read_bytes(), path)

    def _read_best(self) -> tuple[SavedWeights, float] | None:
        if not self._best.exists():
            return None
        with _blaming(self._best), safetensors.safe_open(self._best, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            score, sealed = file.metadata()["return"], file.metadata()["progress"]
            progress, checksums = self._unseal(sealed, self._best)
            if BEST in checksums and checksums[BEST] != _best_checksum(arrays, score):
                raise ValueError("its checksum is wrong")
            return SavedWeights(arrays, progress, "best"), float(score)

    def _seal(self, header: _Header) -> dict[str, Any]:
        run_id = self._run_ids[-1] if self._run_ids else UNKNOWN_RUN
        progress = dataclasses.asdict(header.progress)
        return seal({"run_id": run_id, **progress, "checksums": header.checksums})

    def _unseal(self, text: str | bytes, source: Path) -> _Header:
        content = upgrade_progress(unseal(text, source))
        run_id, checksums = content.pop("run_id"), content.pop("checksums")
        progress = Progress(**content)
        if self._run_ids and run_id not in self._run_ids:
            raise _DamageError(f"{source} belongs to another run")
        return _Header(progress, checksums)


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Takes a failure to read for damage to `path`."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise _DamageError(f"{path} is damaged ({error})") from error


def _read_verified(path: Path, checksum: int | None) -> bytes:
    data = path.read_bytes()
    if checksum is None:  # Then only its form and length can be checked.
        parse = json.loads if path.suffix == ".json" else safetensors.numpy.load
        parse(data)
    elif zlib.crc32(data) != checksum:
        raise ValueError("its checksum is wrong")
    return data


def _best_checksum(arrays: Mapping[str, np.ndarray], score: str) -> int:
    checksum = zlib.crc32(score.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return checksum


def _is_finite(tree: Tree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def _without_weights(state: LearnerState) -> LearnerState:
    return state._replace(weights=None)  # type: ignore[arg-type]
