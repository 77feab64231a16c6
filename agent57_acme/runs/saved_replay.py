"""Where a run keeps its one copy of replay, and whether a resumed run can use it.

The data files carry checksums of their own: zstd's, or those of Reverb's records.
"""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.config.fields import Kind
from agent57_acme.config.schema import settings_of
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.files import NumberedFolders, set_aside, write_json, writing
from agent57_acme.runs.formats import UNKNOWN_RUN, seal, unseal

_MANIFEST = "replay.json"
_LAYOUT = settings_of(Kind.SHAPES_REPLAY)
_DAMAGE = (OSError, ValueError, LookupError)


def replay_folder(run: Path, config: Config, key: str) -> Path:
    """Many runs may share `run.replay_directory`, each under its own `key`."""
    shared = config.run.replay_directory
    return run / Path(shared).expanduser() / f"replay-{key}" if shared else run / "replay"


class SavedReplay:
    """A copy that was saved under none of `run_ids` is another run's, and is left alone."""

    def __init__(self, path: Path, config: Config, run_ids: Sequence[str] = (UNKNOWN_RUN,)) -> None:
        self.path, self._copies, self._run_ids = path, NumberedFolders(path), run_ids
        self.scratch = path / ".reverb"  # Reverb deletes all else in its folder.
        self._layout = {name: config.flat()[name] for name in _LAYOUT}

    def exists(self) -> bool:
        return bool(self._own_folders())

    @contextlib.contextmanager
    def replace(self) -> Iterator[Path]:
        """Yields a folder to fill. The old copy goes only once the new one is whole."""
        try:
            earlier = self._own_folders()
            with self._copies.add(keep=None) as folder:
                yield folder
                sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
                manifest = {"run_id": self._run_ids[-1], **self._layout, "bytes": sizes}
                write_json(folder / _MANIFEST, seal(manifest))
            with writing(self.path):
                self._copies.remove(earlier)
        except RunFailure as error:
            advice = "run.replay_directory moves saved replay, and run.save_replay=false skips it."
            raise RunFailure(f"{error} {advice}") from error
        finally:
            self.clear_scratch()

    def check_layout(self) -> None:
        """Raises if the saved replay does not fit the run's settings, and would be overwritten."""
        for folder in self._own_folders()[-1:]:
            saved = self._layout | _manifest_if_whole(folder)
            for name, value in self._layout.items():
                if saved[name] != value:
                    raise InputError(
                        f"The replay in {self.path} was saved with {name} = {saved[name]!r}, and "
                        f"would be lost under {value!r}. To go on without it, add --discard-replay."
                    )

    def measure(self, count: Callable[[Path], int]) -> int:
        """Returns what `count` finds in the copy, or 0 if there is no whole one."""
        with contextlib.suppress(*_DAMAGE):
            return count(self._own_folders()[-1])
        return 0

    def restore(self, load: Callable[[Path], int]) -> str:
        """Passes the copy to `load`, which counts its sequences. Returns a line for the user."""
        if not (folders := self._own_folders()):
            if self._copies.folders():
                return f"Warning: replay starts empty, since that in {self.path} is another run's."
            return f"Replay starts empty, since {self.path} holds none."
        try:
            if not (damage := _damage(folders[-1])):
                return f"Restored {load(folders[-1]):,} sequences of replay."
        except _DAMAGE as error:
            damage = f"{folders[-1]} is damaged ({error})"
        kept = set_aside(folders[-1])
        return f"Warning: replay starts empty, since {damage}. It is kept as {kept}."

    def copy_from(self, earlier: "SavedReplay") -> bool:
        """Returns whether `earlier` is in another place and had a copy to take."""
        if earlier.path.resolve() == self.path.resolve() or not earlier.exists():
            return False
        with self._copies.add(keep=None) as folder:
            shutil.copytree(earlier._own_folders()[-1], folder, dirs_exist_ok=True)
        return True

    def discard(self) -> None:
        with writing(self.path):
            self._copies.remove(self._own_folders())

    def clear_scratch(self) -> None:
        for leftover in self.scratch.glob("*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _own_folders(self) -> list[Path]:
        """Includes those whose manifest is damaged, so that `restore` can name the damage."""
        return [
            folder
            for folder in self._copies.folders()
            if _manifest_if_whole(folder).get("run_id") in (None, *self._run_ids)
        ]


def _read_manifest(folder: Path) -> dict[str, Any]:
    return unseal((folder / _MANIFEST).read_bytes(), folder / _MANIFEST)


def _manifest_if_whole(folder: Path) -> dict[str, Any]:
    try:
        return _read_manifest(folder)
    except _DAMAGE:
        return {}


def _damage(folder: Path) -> str | None:
    try:
        sizes = _read_manifest(folder)["bytes"]
    except _DAMAGE as error:
        return f"{folder / _MANIFEST} is damaged ({error})"
    cut = [name for name, size in sizes.items() if (folder / name).stat().st_size != size]
    return f"{folder / cut[0]} is cut short" if cut else None
