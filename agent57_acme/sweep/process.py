"""One `agent57 train` process, and the settings file that it is given."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from agent57_acme.config.rendering import to_toml
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.files import write_atomically, write_json
from agent57_acme.sweep.grid import SweepRun
from agent57_acme.system.children import Child

POLL_SECONDS = 0.1
_SAVE_SECONDS = 90.0  # Three times what a save may take.


class Training:
    """Trains in `run_dir`, and writes `label` to its variant.json once train has claimed it."""

    def __init__(
        self,
        run_dir: Path,
        arguments: Sequence[str],
        label: dict[str, str] | None,
        log: IO[bytes] | None = None,
        cores: Sequence[int] = (),
    ) -> None:
        self.directory, self._label = RunDirectory(run_dir), label
        self._child = Child.run(
            [sys.executable, "-m", "agent57_acme", "train", f"--run-dir={run_dir}", *arguments],
            lambda: os.sched_setaffinity(0, cores) if cores else None,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    def poll(self) -> int | None:
        """Returns the exit status as a shell gives it, or None. Call it until there is one."""
        status = self._child.poll()
        if self._label and self.directory.read_summary():
            with contextlib.suppress(RunFailure):  # On a full disk, try again; train reports it.
                write_json(self.directory.path / "variant.json", self._label)
                self._label = None
        return 128 - status if status and status < 0 else status

    def steps(self) -> int:
        return self.directory.read_summary().get("env_steps", 0)

    def stop(self) -> None:
        """Asks the run, once, to save and end."""
        self._child.stop(_SAVE_SECONDS)


def write_settings(run: SweepRun) -> None:
    try:
        run.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(run.settings_file, to_toml(run.config).encode())
        write_json(run.request_file, {"presets": sorted(run.presets), "named": sorted(run.named)})
    except OSError as error:
        raise InputError(f"Cannot write to {run.path.parent}: {error.strerror}.") from error
