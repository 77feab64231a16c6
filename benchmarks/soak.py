"""Memory, throughput and the cost of saving, in whole runs."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from agent57_acme.config import Config
from benchmarks.common import Results, check
from benchmarks.runs import Row, find_nodes, read_rows, start

_MAX_GROWTH, _MAX_DRIFT = 0.05, 0.1


class _Use(NamedTuple):
    memory: int  # Bytes.
    cpu: float  # Seconds.


def turnovers(arguments: list[str], capacity: int, minutes: float) -> Results:
    """Follows a run for `minutes`, and measures it whenever all of its replay has been replaced.

    The first measurement waits until replay is full, and the run has saved and evaluated once.
    """
    marks: list[tuple[Row, dict[str, _Use]]] = []
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), [f"replay.capacity={capacity}", "run.log_seconds=1"]
        process = start(folder, [*arguments, "--set", *settings])
        try:
            row = _wait_for_steps(process, folder, capacity)
            while not (read_rows(folder, "evaluation") and any(folder.glob("replay/[0-9]*"))):
                row = _wait_for_steps(process, folder, row["env_steps"] + 1)
            while not marks or marks[-1][0]["seconds"] < marks[0][0]["seconds"] + 60 * minutes:
                if marks:
                    row = _wait_for_steps(process, folder, row["env_steps"] + capacity)
                marks.append((row, {n: _use(node) for n, node in find_nodes(process.pid).items()}))
        finally:
            process.kill()
            process.wait()
    steps, seconds = (np.diff([row[key] for row, _ in marks]) for key in ("env_steps", "seconds"))
    (_, first), (_, last) = marks[0], marks[-1]
    rates = steps / seconds
    results = {
        "steps": int(steps.sum()),
        "minutes": seconds.sum() / 60,
        "steps_per_second": " ".join(f"{rate:.0f}" for rate in rates),
        "megabytes": {n: " ".join(str(use[n].memory >> 20) for _, use in marks) for n in first},
        "growth": {n: last[n].memory / first[n].memory - 1 for n in first},
        "cpu_us_per_step": {n: 1e6 * (last[n].cpu - first[n].cpu) / steps.sum() for n in first},
    }
    check(max(results["growth"].values()) < _MAX_GROWTH, f"Memory grows: {results}")
    drift = abs(rates[-3:].mean() / rates[:3].mean() - 1)
    check(drift < _MAX_DRIFT, f"Throughput drifts: {results}")
    return results


def saving(arguments: list[str], steps: int) -> Results:
    """Times the save that SIGTERM asks for, which writes what a periodic one does."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process = start(folder, [*arguments, "--set", "run.log_seconds=2"])
        try:
            row = _wait_for_steps(process, folder, steps)
            signalled = time.time()
            for each in (process, *find_nodes(process.pid).values()):  # As SLURM does.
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


def _wait_for_steps(process: psutil.Popen, folder: Path, steps: int) -> Row:
    while process.poll() is None:
        rows = read_rows(folder, "training")
        if rows and rows[-1]["env_steps"] >= steps and rows[-1]["learner_updates"]:
            return rows[-1]
        time.sleep(1)
    raise RuntimeError("The run ended early.")


def _use(process: psutil.Process) -> _Use:
    return _Use(process.memory_info().rss, sum(process.cpu_times()[:2]))
