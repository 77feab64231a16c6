"""The run directory: where things go, and whether a run may use it."""

import dataclasses
import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from agent57_acme.config import Config, load_config
from agent57_acme.config.rendering import as_saved, to_toml
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError
from agent57_acme.runs import record as records
from agent57_acme.runs.changes import changes
from agent57_acme.runs.checkpoints import BEST, Checkpoints
from agent57_acme.runs.files import (
    NumberedFolders,
    append_line,
    read_object,
    write_atomically,
    write_json,
    writing,
)
from agent57_acme.runs.formats import FORMAT_VERSION, SUMMARY_MARK
from agent57_acme.runs.lock import lock, unlock
from agent57_acme.runs.record import Origin, Record
from agent57_acme.runs.saved_replay import SavedReplay, replay_folder
from agent57_acme.runs.spec_file import continued_spec, spec_from_json, spec_to_json
from agent57_acme.runs.user_code import PLUG_INS, changed_modules, code_digests, sign_plug_ins
from agent57_acme.system.terminal import say, warn

RowCallback = Callable[[dict[str, Any]], object]
EndCallback = Callable[[Path], object]


class RunDirectory:
    def __init__(
        self,
        path: str | os.PathLike[str],
        on_row: RowCallback | None = None,
        on_end: EndCallback = lambda path: None,
    ) -> None:
        """
        Args:
            on_row: gets each row of metrics that this process logs, and may ask for a stop.
            on_end: gets `path` once the summary says how the run ended, to write its report.
        """
        self.path, self.on_row, self.on_end = Path(path).expanduser().absolute(), on_row, on_end
        self.metrics, self.logs = self.path / "metrics", self.path / "logs"
        self.tensorboard, self._notices = self.path / "tensorboard", self.logs / "notices.txt"
        self._changes = self.path / "changes.jsonl"
        self._earlier_notices = 0  # Bytes.

    @property
    def record(self) -> Record:
        return records.read_record(self.path)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / "checkpoints", self.record.run_ids)

    def holds_run(self) -> bool:
        """Returns False if the place is free. Raises if it holds anything else."""
        if not os.path.lexists(self.path):
            return False
        if self.path.is_dir() and set(os.listdir(self.path)) <= {".summary.json.partial"}:
            return False
        if not records.is_run(self.path):
            raise InputError(
                f"{self.path} holds something other than an agent57 run. Choose another --run-dir."
            )
        return True

    def check(self, config: Config, discard_replay: bool = False) -> None:
        """Raises unless this place is new, or holds a run that `config` can continue whole."""
        if not self.holds_run():
            return
        if not self.checkpoints.exists():
            if self.read_summary().get("has_saved") or self.earlier_replay(config).exists():
                raise InputError(
                    f"{self.path} holds a run whose checkpoints are gone, so it cannot go on. "
                    "Restore them, or choose another --run-dir. With --init-from RUN "
                    "--checkpoint best, a new run starts from this one's best weights."
                )
            return
        self.checkpoints.load_progress()  # Raises if no checkpoint is whole.
        for change in changes(self.trained_config(), config):
            if not change.is_allowed:
                raise InputError(
                    f"{self.path} holds a run with {change.name} = {change.before!r}, which cannot "
                    f"change to {change.after!r}. Choose another --run-dir for a new run, or leave "
                    f"the setting as it was, in the command and in {records.SETTINGS}."
                )
        if not discard_replay:
            self.earlier_replay(config).check_layout()

    def claim(
        self, config: Config, spec: Spec, origin: Origin | None = None, discard_replay: bool = False
    ) -> Spec:
        """Locks the directory while this process lives. Returns the spec to train with."""
        self.check(config, discard_replay)
        settings, resuming = to_toml(config), self.checkpoints.exists()
        usable = continued_spec(self.load_spec(otherwise=spec), spec) if resuming else spec
        if usable is None:
            raise InputError(
                f"{self.path} holds a run on an environment with other observations or actions. "
                "Choose another --run-dir for a new run."
            )
        self._lock()
        with writing(self.path):
            if resuming:
                self.checkpoints.set_aside_damaged()
                self._note_changes(config)
            else:
                self._set_aside_attempt()
            self.metrics.mkdir(exist_ok=True)
            record = self._next_record(config, resuming)
            record = dataclasses.replace(
                record, origin=origin or record.origin, settings=settings, spec=spec_to_json(usable)
            )
            self._switch_to(record, config, discard_replay)
        self._earlier_notices = self._notices.stat().st_size
        return usable

    def release(self) -> None:
        """Lets other processes claim the directory, while this one lives on."""
        unlock(self._notices)

    def saved_replay(self, config: Config) -> SavedReplay:
        return self._replay_under(self.record, config)

    def earlier_replay(self, config: Config) -> SavedReplay:
        """Returns replay where the last start kept it, as a run with `config` would read it."""
        record, run_ids = self.record, self._run_ids(self.record)
        has_settings = record.settings or self.checkpoints.exists()
        trained = self.trained_config() if has_settings else config
        replay = SavedReplay(replay_folder(self.path, trained, record.replay_key), config, run_ids)
        # The run has moved, and run.replay_directory is a relative path.
        if record.replay_path and not replay.exists():
            return SavedReplay(Path(record.replay_path), config, run_ids)
        return replay

    def load_config(self) -> Config:
        """Returns the run's own settings, with any edits that config.toml has had."""
        if not self.path.exists():
            raise InputError(f"There is no directory {self.path}.")
        return records.load_settings(self.path)

    def load_config_to_play(self) -> Config:
        """Undoes edits to the settings that the weights do not fit, except a plug-in's new name."""
        config, undone = self.load_config(), {}
        for change in changes(self.trained_config(), config):
            if not change.is_allowed and not (change.name in PLUG_INS and ":" in change.after):
                warn(f"in {self.path / records.SETTINGS}, {change}. The first is used.")
                undone[change.name] = change.before
        return load_config("", config.flat() | undone)

    def trained_config(self) -> Config:
        """Returns the settings that the run last started with."""
        return self.record.trained_config() or self.load_config()

    def load_spec(self, otherwise: Spec | None = None) -> Spec:
        """`otherwise` stands in for a spec of which no copy is whole."""
        file, copy = self.path / records.SPEC, self.record.spec
        content = read_object(file)
        if copy and content != copy:
            warn(f"{file} is damaged, so its copy in {records.RECORD} is used.")
        try:
            return spec_from_json(copy or content)
        except (ValueError, LookupError, TypeError) as error:
            if otherwise is None:
                raise InputError(f"{file} is damaged. Continuing the run rewrites it.") from error
            warn(f"{file} is damaged, so the environment's spec is used.")
            return otherwise

    def read_summary(self) -> dict[str, Any]:
        return records.read_summary(self.path)

    def update_summary(self, **fields: Any) -> None:
        summary = {**self.read_summary(), SUMMARY_MARK: FORMAT_VERSION, **fields}
        write_json(self.path / records.SUMMARY, summary)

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

    def _lock(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            status = self.read_summary().get("status")
            if not records.is_run(self.path):
                self.update_summary(status="running")  # It marks the directory as a run's.
            self.logs.mkdir(exist_ok=True)
            lock(self._notices, again=status != "running")
        except BlockingIOError:
            raise InputError(f"Another run is using {self.path}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        self.update_summary(status="running")

    def _note_changes(self, config: Config) -> None:
        changed = changes(self.trained_config(), config)
        modules = changed_modules(self.record.code, config)
        for change in changed:
            say(f"Changed: {change}.")
        if modules:
            say(f"Changed: the code of {', '.join(modules)}.")
        if changed or modules:
            row = {
                "time": time.strftime("%F %T"),
                "env_steps": self.checkpoints.load_progress().env_steps,
                "settings": {change.name: [change.before, change.after] for change in changed},
                "code": modules,
            }
            append_line(self._changes, json.dumps(row, default=str))

    def _set_aside_attempt(self) -> None:
        """Moves away the logs of a run that starts over because it has no checkpoint."""
        best = self.path / "checkpoints" / BEST
        if not any(self.metrics.glob("*")) and not best.exists():
            return
        folder = NumberedFolders(self.path / "attempts").next_folder()
        folder.mkdir(parents=True)
        for path in (best, self.tensorboard, self.path / "report.html", self.metrics):
            if path.exists():
                path.rename(folder / path.name)
        say(f"The run had no checkpoint, so it begins again. What it logged is in {folder}.")

    def _next_record(self, config: Config, resuming: bool) -> Record:
        earlier = self.record if resuming else Record()
        run_ids = [*self._run_ids(earlier), secrets.token_hex(8)]
        key = records.path_digest(self.path, next(filter(None, run_ids)))
        replay = replay_folder(self.path, config, key).resolve()
        return dataclasses.replace(
            earlier,
            run_ids=run_ids,
            path_digest=records.path_digest(self.path),
            replay_key=key,
            replay_path=str(replay) if config.run.replay_directory else "",
            # Keep the earliest digest, since that code shaped the results too.
            code=code_digests(config) | earlier.code,
            signatures=sign_plug_ins(as_saved(config)),
        )

    def _switch_to(self, record: Record, config: Config, discard_replay: bool) -> None:
        """Writes `record`. A kill at any point leaves replay where the record on disk has it."""
        earlier, replay = self.earlier_replay(config), self._replay_under(record, config)
        # A run at a new path may be a copy. Replay kept outside it may then belong to the original.
        is_only_ours = self.record.path_digest == record.path_digest or (
            self.path.resolve() in earlier.path.resolve().parents
        )
        copied = not discard_replay and replay.copy_from(earlier)
        write_atomically(self.path / records.SETTINGS, record.settings.encode())
        write_json(self.path / records.SPEC, record.spec)
        records.write_record(self.path, record)
        self.update_summary(**{key: getattr(record, key) for key in records.IDENTITY})
        if is_only_ours and (copied or discard_replay):
            earlier.discard()
        elif copied:
            say(f"Copied replay from {earlier.path}. If this run was moved, you can delete that.")
        if discard_replay:
            replay.discard()
        replay.clear_scratch()

    def _run_ids(self, record: Record) -> list[str]:
        return record.run_ids or self.checkpoints.saved_run_ids()

    def _replay_under(self, record: Record, config: Config) -> SavedReplay:
        folder = replay_folder(self.path, config, record.replay_key)
        return SavedReplay(folder, config, self._run_ids(record))
