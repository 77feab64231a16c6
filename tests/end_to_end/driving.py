"""Starts the installed command as a user would, and reads what it leaves behind."""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil
import pytest
import safetensors.numpy

from benchmarks.runs import read_rows

REPOSITORY = Path(__file__).parents[2]
USER_CODE = Path(__file__).parent / "user_code"
EXAMPLES = REPOSITORY / "docs/examples"
AGENT57 = Path(sysconfig.get_path("scripts"), "agent57")
PATIENCE_SECONDS = 300

STACK = {"acme", "launchpad", "reverb", "tensorflow"}
HAS_STACK = all(map(importlib.util.find_spec, STACK))
needs_stack = pytest.mark.skipif(not HAS_STACK, reason="needs Acme, Reverb and Launchpad")
each_launch = pytest.mark.parametrize(
    "launch", [pytest.param("local_mp", marks=needs_stack), "single"]
)

COIN = ("--env", "random_coin", "--config", "debug", "--actors", "1")
PONG = ("--env", "pong", "--config", "debug", "--actors", "2")
ENDLESS = ("--steps", "1e9")
OPTIMISED = {"XLA_FLAGS": ""}  # For runs that are to learn.
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


class Command:
    """A process that leads a session of its own, so that all its descendants can be found."""

    def __init__(self, arguments, folder, environment):
        self._outputs = [tempfile.NamedTemporaryFile("ab") for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, arguments)),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._outputs[0],
            stderr=self._outputs[1],
            start_new_session=True,
        )

    @property
    def stdout(self):
        return Path(self._outputs[0].name).read_text(errors="replace")

    @property
    def stderr(self):
        return Path(self._outputs[1].name).read_text(errors="replace")

    def expect_exit(self, status, seconds=PATIENCE_SECONDS):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        assert self.process.returncode == status, self.transcript()
        return self

    def expect_refusal(self, *phrases):
        """Checks for status 2 and one line of text, which holds every phrase."""
        self.expect_exit(2)
        assert self.stdout == ""
        assert len(self.stderr.splitlines()) == 1, self.stderr
        for phrase in phrases:
            assert phrase in self.stderr
        return self

    def wait_until(self, condition, seconds=PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.transcript()
            time.sleep(0.1)
        return self

    def wait_for_update(self, run):
        def has_learnt():
            assert self.process.poll() is None, self.transcript()
            return (run.path / "summary.json").exists() and run.summary.get("learner_updates")

        return self.wait_until(has_learnt)

    def living(self):
        """Returns the ids of this command's processes, orphans included."""
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
                in_session = os.getsid(process.pid) == self.process.pid
                if in_session and process.status() != psutil.STATUS_ZOMBIE:
                    found.add(process.pid)
        return found

    def imported_packages(self):
        """Needs `LIST_IMPORTS` in the command's environment."""
        return set(re.findall(r"^import time:.*\| +(\w+)[\w.]*$", self.stderr, re.MULTILINE))

    def close(self):
        for pid in self.living():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        for output in self._outputs:
            output.close()

    def transcript(self):
        return f"{self.process.args}\n{self.stdout[-3000:]}\n{self.stderr[-5000:]}"


class Shell(contextlib.ExitStack):
    """Starts commands in one folder, and on exit ends whatever is left of them."""

    def __init__(self, folder, environment):
        super().__init__()
        self.folder, self.environment = folder, environment
        self.run = Run(folder / "run")

    def start(self, *arguments, **variables):
        command = Command(arguments, self.folder, self.environment | variables)
        self.callback(command.close)
        return command

    def copy_run(self, run):
        shutil.copytree(run.path, self.run.path)
        return self.run

    def python(self, *arguments, **variables):
        return self.start(sys.executable, *arguments, **variables)

    def train(self, *arguments, **variables):
        return self.start(AGENT57, "train", "--run-dir", self.run.path, *arguments, **variables)


class Run:
    """A run directory, read without the package's own loaders."""

    def __init__(self, path):
        self.path = path

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text())

    @property
    def checkpoint(self):
        return max((self.path / "checkpoints").glob("[0-9]" * 8))

    @property
    def saved_progress(self):
        return json.loads((self.checkpoint / "progress.json").read_text())

    @property
    def saved_bandits(self):
        return json.loads((self.checkpoint / "bandits.json").read_text())

    @property
    def weights(self):
        return safetensors.numpy.load_file(self.checkpoint / "weights.safetensors")

    def metrics(self, stream):
        return read_rows(self.path, stream)

    def node_pids(self):
        return {
            log.stem: int(re.findall(r"starts as process (\d+)", log.read_text())[-1])
            for log in (self.path / "logs").glob("*.log")
        }


def contents(folder):
    """Returns everything under `folder`, for showing that nothing was written."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
