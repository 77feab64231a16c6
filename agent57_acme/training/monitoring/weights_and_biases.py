"""The metrics as a Weights & Biases run, if `run.wandb_project` asks for one."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system.terminal import warn
from agent57_acme.training.monitoring.tensorboard import scalars

_open_runs: dict[Path, Any] = {}  # By run directory.


def finish_wandb(directory: RunDirectory) -> None:
    """Ends the directory's W&B run, if this process has one, as its summary says that it ended."""
    if run := _open_runs.pop(directory.path, None):
        summary = directory.read_summary()
        run.summary.update(
            {key: summary.get(key) for key in ("status", "stopped_by", "eval_return")}
        )
        run.finish(exit_code=int(summary.get("status") == "failed"))


def check_wandb(config: Config) -> None:
    if config.run.wandb_project and not importlib.util.find_spec("wandb"):
        raise InputError(
            "run.wandb_project needs Weights & Biases: pip install 'agent57_acme[wandb]', or "
            "--set run.wandb_project= to train without it."
        )


class WandbLog:
    """A resumed run continues the same W&B run. Training never depends on reaching the service."""

    def __init__(self, directory: RunDirectory, config: Config) -> None:
        self._run: Any = None
        if not config.run.wandb_project:
            return
        import wandb

        try:
            self._run = _open_runs[directory.path] = wandb.init(
                project=config.run.wandb_project,
                id=next(filter(None, directory.record.run_ids)),
                resume="allow",
                reinit="create_new",  # The caller may have a W&B run of its own.
                name=directory.path.name,
                dir=directory.path,
                config=config.flat(),
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            warn(f"nothing is sent to Weights & Biases. {error}")
            return
        # W&B's own step must rise, but evaluations arrive late and a resumed run repeats steps.
        self._run.define_metric("*", step_metric="env_steps")

    def add(self, stream: str, row: Mapping[str, Any]) -> None:
        if self._run:
            self._run.log({**dict(scalars(stream, row)), "env_steps": row["env_steps"]})
