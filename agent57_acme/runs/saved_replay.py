"""Where a run keeps its one copy of replay, and whether a resumed run can use it."""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.errors import RunFailure
from agent57_acme.runs.checkpoints import FORMAT_VERSION
from agent57_acme.runs.files import Shelf, write_json, writing

_MANIFEST = "replay.json"
_LAYOUT = ("run.launch", "replay.block_length", "replay.burn_in_blocks", "replay.trained_blocks")


def path_digest(run: Path) -> str:
    return hashlib.sha256(bytes(run.resolve())).hexdigest()[:8]


class SavedReplay:
    def __init__(self, run: Path, config: Config, digest: str | None = None) -> None:
        """`digest` is that of the run's path when replay was saved, if it has since moved."""
        self.path, self._digest = run / "replay", digest or path_digest(run)
        if config.run.replay_directory:  # Many runs may share it. It is relative to the run.
            shared = run / Path(config.run.replay_directory).expanduser()
            self.path = shared / f"replay-{self._digest}"
        self.scratch = self.path / ".reverb"  # Reverb deletes all else in its folder.
        self._shelf = Shelf(self.path)
        self._layout = {name: config.flat()[name] for name in _LAYOUT}

    @contextlib.contextmanager
    def replace(self) -> Iterator[Path]:
        """Yields a folder to fill. The old copy goes only once the new one is whole."""
        try:
            with self._shelf.add(keep=1) as folder:
                yield folder
                sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
                manifest = {"format_version": FORMAT_VERSION, **self._layout, "bytes": sizes}
                write_json(folder / _MANIFEST, manifest)
        except RunFailure as error:
            advice = "run.replay_directory moves saved replay, and run.save_replay=false skips it."
            raise RunFailure(f"{error} {advice}") from error
        finally:
            self.clear_scratch()

    def restore(self, load: Callable[[Path], int]) -> str:
        """Passes the copy to `load`, which counts its sequences. Returns a line for the user."""
        if not (folders := self._shelf.folders()):
            return f"Replay starts empty, since {self.path} holds none."
        try:
            if obstacle := self._obstacle(folders[-1]):
                return f"Warning: replay starts empty, since {obstacle}."
            return f"Restored {load(folders[-1]):,} sequences of replay."
        except (OSError, ValueError, LookupError) as error:
            return f"Warning: replay starts empty, since {folders[-1]} is damaged ({error})."

    def take_over(self, earlier: "SavedReplay") -> None:
        """Moves the copy here from where the run's earlier settings or path kept it."""
        folders = earlier._shelf.folders()
        if folders and earlier.path.resolve() != self.path.resolve():
            with self._shelf.add(keep=1) as folder:
                shutil.copytree(folders[-1], folder, dirs_exist_ok=True)
            if earlier._digest == self._digest:  # Else this run may be a copy of one that lives.
                earlier.discard()

    def discard(self) -> None:
        with writing(self.path):
            self._shelf.prune(keep=0)

    def clear_scratch(self) -> None:
        for leftover in self.scratch.glob("*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _obstacle(self, folder: Path) -> str | None:
        manifest: dict[str, Any] = json.loads((folder / _MANIFEST).read_bytes())
        for name, value in self._layout.items():
            if manifest[name] != value:
                return f"it was saved with {name} = {manifest[name]!r}"
        for name, size in manifest["bytes"].items():
            if (folder / name).stat().st_size != size:
                return f"{folder / name} is cut short"
        return None
