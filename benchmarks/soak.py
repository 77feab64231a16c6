"""Memory, throughput and the cost of saving, in whole runs."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from agent57_acme.config import Config
from benchmarks.common import Results, check
from benchmarks.runs import read_rows, start

_SETTLING_BYTES = 50 * 2**20  # The first turnover may end before the first save or evaluation.


class _Use(NamedTuple):
    memory: int  # Bytes.
    cpu: float  # Seconds.


def turnovers(arguments: list[str], capacity: int, count: int) -> Results:
    """Follows a run while its replay is filled once, and then replaced `count` times."""
    marks = []
    with tempfile.TemporaryDirectory() as name:
        settings = [f"replay.capacity={capacity}", "run.log_seconds=1"]
        process = start(Path(name), [*arguments, "--set", *settings])
        try:
            for turn in range(1, count + 2):
                row = _wait_for_steps(process, Path(name), turn * capacity)
                nodes = _nodes(process.pid)
                marks.append((row, {name: _use(node) for name, node in nodes.items()}))
        finally:
            process.kill()
            process.wait()
    steps, seconds = (np.diff([row[key] for row, _ in marks]) for key in ("env_steps", "seconds"))
    (_, first), (_, last) = marks[0], marks[-1]
    rates = steps / seconds
    results = {
        "steps_per_second": " ".join(f"{rate:.0f}" for rate in rates),
        "megabytes": {n: " ".join(str(use[n].memory >> 20) for _, use in marks) for n in first},
        "cpu_us_per_step": {n: 1e6 * (last[n].cpu - first[n].cpu) / steps.sum() for n in first},
    }
    check(abs(rates[-3:].mean() / rates[:3].mean() - 1) < 0.1, f"Throughput drifts: {results}")
    growth = max(last[n].memory - first[n].memory for n in first)
    check(growth < _SETTLING_BYTES, f"Memory grows: {results}")
    return results


def saving(arguments: list[str], steps: int) -> Results:
    """Times the save that SIGTERM asks for, which writes what a periodic one does."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process = start(folder, [*arguments, "--set", "run.log_seconds=2"])
        try:
            row = _wait_for_steps(process, folder, steps)
            signalled = time.time()
            for each in (process, *_nodes(process.pid).values()):  # As SLURM does.
                each.terminate()
            status, ended = process.wait(), time.time()
        finally:
            process.kill()
        (checkpoint,), (replay,) = (folder.glob(f"{p}/[0-9]*") for p in ("checkpoints", "replay"))
        weights_at, replay_at = checkpoint.stat().st_mtime, replay.stat().st_mtime
        first_file = min(path.stat().st_mtime for path in checkpoint.iterdir())
        check(status == 143 and replay_at - signalled < 30, (status, replay_at - signalled))
        return {
            "env_steps": row["env_steps"],
            "weights_saved_after_seconds": weights_at - signalled,
            "replay_saved_after_seconds": replay_at - signalled,
            "exit_after_seconds": ended - signalled,
            "share_of_default_interval": (replay_at - first_file) / Config().run.checkpoint_seconds,
            "replay_megabytes": sum(path.stat().st_size for path in replay.iterdir()) / 1e6,
        }


def _wait_for_steps(process: psutil.Popen, folder: Path, steps: int) -> dict[str, float]:
    while process.poll() is None:
        rows = read_rows(folder, "training")
        if rows and rows[-1]["env_steps"] >= steps and rows[-1]["learner_updates"]:
            return rows[-1]
        time.sleep(1)
    raise RuntimeError("The run ended early.")


def _use(process: psutil.Process) -> _Use:
    return _Use(process.memory_info().rss, sum(process.cpu_times()[:2]))


def _nodes(launcher: int) -> dict[str, psutil.Process]:
    return {" ".join(c.cmdline()).split()[1]: c for c in psutil.Process(launcher).children()}
