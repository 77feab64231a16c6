"""Whole runs of `agent57 train`, read back from their run directories."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.common import Results

Row = dict[str, Any]


def train(folder: Path, arguments: list[str]) -> float:
    """Runs the command, and returns the seconds from its start to the run's own clock's."""
    command = [sys.executable, "-m", "agent57_acme", "train", "--run-dir", str(folder), *arguments]
    started = time.time()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{result.stderr[-3000:]}")
    summary = folder / "summary.json"
    return summary.stat().st_mtime - json.loads(summary.read_text())["seconds"] - started


def read_rows(folder: Path, stream: str) -> list[Row]:
    path = folder / "metrics" / f"{stream}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def throughput(folder: Path, arguments: list[str], seconds: float) -> Results:
    """Times a run from its second metric row with updates to its last whole one."""
    settings = ["--set", "run.log_seconds=2", "evaluation.final_episodes=0"]
    lead = train(folder, [*arguments, "--minutes", str(seconds / 60), *settings])
    rows = read_rows(folder, "training")
    steady = [row for row in rows if row["learner_updates"]][1:-1]
    if len(steady) < 2:
        raise RuntimeError(f"{' '.join(arguments)} did not get going in {seconds:.0f} s.")
    first, last = steady[0], steady[-1]
    span = last["seconds"] - first["seconds"]
    activities = sorted({key for row in steady[1:] for key in row if "_time/" in key})
    return {
        "first_steps_after_seconds": lead + next(r["seconds"] for r in rows if r["env_steps"]),
        "steps_per_second": (last["env_steps"] - first["env_steps"]) / span,
        "updates_per_second": (last["learner_updates"] - first["learner_updates"]) / span,
        "seconds_timed": span,
        **{
            key: sum(row.get(key, 0) for row in steady[1:]) / (len(steady) - 1)
            for key in activities
        },
    }
