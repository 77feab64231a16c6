"""The run directory: where things go, and whether a run may use it."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, TextIO

from agent57_acme.algorithm.spec import Spec
from agent57_acme.config import Config, load_config
from agent57_acme.config.rendering import as_saved, to_toml
from agent57_acme.errors import InputError
from agent57_acme.runs.checkpoints import FORMAT_VERSION, Checkpoints
from agent57_acme.runs.files import append_line, read_object, write_atomically, write_json, writing
from agent57_acme.runs.lock import lock
from agent57_acme.runs.saved_replay import SavedReplay, path_digest
from agent57_acme.runs.spec_file import continued_spec, spec_from_json, spec_to_json

_MARK = "agent57_acme_format"

# Saved weights have the wrong shape or the wrong meaning once one of these changes.
_FIXED_SECTIONS = ("env.", "network.", "arms.", "intrinsic.", "run.seed")
_FREE = {
    "network.precision",
    "intrinsic.learning_rate",
    "intrinsic.l2_weight",
    "intrinsic.transitions",
    "intrinsic.memory_capacity",
}


class RunDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.metrics, self.logs = self.path / "metrics", self.path / "logs"
        self.tensorboard, self._notices = self.path / "tensorboard", self.logs / "notices.txt"
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self._summary, self._config = self.path / "summary.json", self.path / "config.toml"
        self._spec = self.path / "spec.json"
        self._earlier_notices = 0  # Bytes.

    def check(self, config: Config) -> None:
        """Raises unless this place is new, or holds a run that `config` can continue."""
        if not os.path.lexists(self.path):
            return
        if self.path.is_dir() and set(os.listdir(self.path)) <= {".summary.json.partial"}:
            return
        if _MARK not in self.read_summary():
            raise InputError(
                f"{self.path} holds something other than an agent57 run. Choose another --run-dir."
            )
        if not self.checkpoints.exists():
            return
        self.checkpoints.load_progress()  # Raises if no checkpoint is whole.
        saved, asked = self.load_config().flat(), as_saved(config).flat()
        for name, value in asked.items():
            if name.startswith(_FIXED_SECTIONS) and name not in _FREE and value != saved[name]:
                raise InputError(
                    f"{self.path} holds a run with {name} = {saved[name]!r}, which cannot change "
                    f"to {value!r}. Choose another --run-dir for a new run, or continue this one "
                    f"with --config {self._config}."
                )

    def claim(self, config: Config, spec: Spec) -> Spec:
        """Locks the directory while this process lives. Returns the spec to train with."""
        self.check(config)
        settings = to_toml(config)
        usable = continued_spec(self.load_spec(), spec) if self.checkpoints.exists() else spec
        if usable is None:
            raise InputError(
                f"{self.path} holds a run on an environment with other observations or actions. "
                "Choose another --run-dir for a new run."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not (earlier := self.read_summary()):
                self.update_summary(status="running")  # It marks the directory as a run's.
            self.logs.mkdir(exist_ok=True)
            lock(self._notices, again=earlier.get("status") != "running")
        except BlockingIOError:
            raise InputError(f"Another run is using {self.path}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        self.update_summary(status="running")
        with writing(self.path):
            self.metrics.mkdir(exist_ok=True)
            self._tidy(config, earlier.get("path_digest"))
        self.update_summary(path_digest=path_digest(self.path))
        self._earlier_notices = self._notices.stat().st_size if self._notices.exists() else 0
        write_atomically(self._config, settings.encode())
        write_json(self._spec, spec_to_json(usable))
        return usable

    def saved_replay(self, config: Config) -> SavedReplay:
        return SavedReplay(self.path, config)

    def load_config(self) -> Config:
        if not self._config.is_file():
            raise InputError(f"{self.path} is not a run directory: it has no config.toml.")
        return load_config(self._config)

    def load_spec(self) -> Spec:
        return spec_from_json(json.loads(self._spec.read_bytes()))

    def read_summary(self) -> dict[str, Any]:
        """Returns summary.json, or nothing if there is no such JSON object."""
        return read_object(self._summary)

    def update_summary(self, **fields: Any) -> None:
        write_json(self._summary, {**self.read_summary(), _MARK: FORMAT_VERSION, **fields})

    def append_metrics(self, stream: str, row: dict[str, Any]) -> None:
        append_line(self.metrics / f"{stream}.jsonl", json.dumps(row))

    def add_notice(self, line: str) -> None:
        """Leaves a line for the process that has the terminal, and for the record."""
        append_line(self._notices, f"{time.strftime('%F %T')}  {line}")

    def open_notices(self) -> TextIO:
        """Returns the notices from those added since `claim`."""
        with writing(self._notices):
            file = self._notices.open("a+", errors="replace")
        file.seek(self._earlier_notices)
        return file

    def _tidy(self, config: Config, earlier_digest: str | None) -> None:
        """Leaves only what a run with `config` may start from."""
        replay = self.saved_replay(config)
        if self.checkpoints.exists():
            for warning in self.checkpoints.set_aside_damaged():
                print(warning, file=sys.stderr, flush=True)
            replay.take_over(SavedReplay(self.path, self.load_config(), earlier_digest))
        else:
            self.checkpoints.forget_best()
            replay.discard()
        replay.clear_scratch()
