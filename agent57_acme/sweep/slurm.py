"""Submits a sweep's runs as SLURM arrays."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from agent57_acme.errors import InputError
from agent57_acme.runs.files import write_atomically
from agent57_acme.sweep import job
from agent57_acme.sweep.file import Slurm
from agent57_acme.sweep.grid import SweepRun
from agent57_acme.sweep.process import write_settings
from agent57_acme.system.terminal import say


class Arrays:
    def __init__(self, slurm: Slurm, root: Path, parallel: int | None) -> None:
        if "\\" in str(root):
            raise InputError(f"SLURM cannot write its logs to {root}, which holds a backslash.")
        self._slurm, self._root, self._parallel = slurm, root, parallel
        self._logs = root / "_slurm"  # No variant's folder starts with an underscore.

    def show(self, runs: list[SweepRun]) -> None:
        """Prints the first array, without asking SLURM for its queue or its limits."""
        first = runs[: self._slurm.array_size]
        say(f"\n{shlex.join(self._command(len(first), after=()))}\n\n{self._script(first)}")

    def submit(self, runs: list[SweepRun]) -> None:
        """Submits the runs that are not in the queue already."""
        queue = set(_ask("squeue", "--me", "--all", "--array", "--noheader", "--format=%i").split())
        tasks = [_last_task(run) for run in runs]
        waiting = [run for run, task in zip(runs, tasks, strict=True) if task not in queue]
        if len(waiting) < len(runs):
            say(f"Already in the queue, and left as they are: {len(runs) - len(waiting):,}.")
        for run in waiting:
            write_settings(run)
        self._logs.mkdir(exist_ok=True)
        size = min([self._slurm.array_size, *array_limits(_ask("scontrol", "show", "config"))])
        earlier = {task.partition("_")[0] for task in queue.intersection(tasks)}
        for start in range(0, len(waiting), size):
            earlier = {self._submit_array(waiting[start : start + size], earlier)}

    def _submit_array(self, runs: list[SweepRun], after: Collection[str]) -> str:
        answer = _ask(*self._command(len(runs), after), stdin=self._script(runs))
        array = answer.split()[-1].partition(";")[0]
        for index, run in enumerate(runs):
            write_atomically(run.job_file, f"{array}_{index}".encode())
        say(f"Submitted array {array}, of {len(runs):,} runs. SLURM's logs go to {self._logs}")
        return array

    def _command(self, count: int, after: Collection[str]) -> list[str]:
        throttle = f"%{self._parallel}" if self._parallel else ""
        command = [
            *("sbatch", "--parsable", f"--array=0-{count - 1}{throttle}", *job.SBATCH_OPTIONS),
            f"--job-name={self._root.name}",
            f"--output={str(self._logs).replace('%', '%%')}/%A_%a.log",
            *self._slurm.options,
        ]
        # SLURM limits parallel tasks within one array only, so each array waits for the last.
        if self._parallel and after:
            command.append(f"--dependency=afterany:{':'.join(sorted(after))}")
        return command

    def _script(self, runs: list[SweepRun]) -> str:
        lines = [
            *("#!/bin/bash", "set -e", *self._slurm.setup),
            'case "$SLURM_ARRAY_TASK_ID" in',
            *(f"{index}) set -- {_job_arguments(run)} ;;" for index, run in enumerate(runs)),
            "esac",
            f'exec {shlex.quote(sys.executable)} -m {job.__name__} "$@"',
        ]
        return "\n".join(lines) + "\n"


def array_limits(configuration: str) -> list[int]:
    """Returns the limits on an array's size in the output of `scontrol show config`."""
    pattern = r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)"
    limits = [int(limit) for limit in re.findall(pattern, configuration)]
    if 0 in limits:
        raise InputError("This cluster takes no job arrays. Submit launch/train.sbatch instead.")
    return limits


def _job_arguments(run: SweepRun) -> str:
    arguments = {
        "run-dir": run.path,
        "config": run.settings_file,
        "log": run.log_file,
        "label": json.dumps(run.label),
    }
    return shlex.join(f"--{name}={value}" for name, value in arguments.items())


def _last_task(run: SweepRun) -> str:
    return run.job_file.read_text() if run.job_file.exists() else ""


def _ask(*command: str, stdin: str = "") -> str:
    try:
        answer = subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace"
        )
    except FileNotFoundError:
        raise InputError(
            f"There is no {command[0]} here. Run this on a SLURM login node, or remove the "
            "[slurm] table to train on this machine."
        ) from None
    if answer.returncode:
        raise InputError(f"{command[0]} failed: {answer.stderr.strip()}")
    print(answer.stderr, end="", file=sys.stderr)  # Sites warn of quotas and defaults here.
    return answer.stdout
