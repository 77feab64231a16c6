"""Whole runs of `agent57 train`, read back from their run directories."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from benchmarks.common import Results

Row = dict[str, Any]


def start(folder: Path, arguments: list[str]) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "agent57_acme", "train", "--run-dir", str(folder), *arguments]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def find_nodes(launcher: int) -> dict[str, psutil.Process]:
    """Returns a run's living nodes by name, which each shows in its title."""
    nodes = {}
    for child in psutil.Process(launcher).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if title := re.match(r"agent57 (\w+) ", " ".join(child.cmdline())):
                nodes[title[1]] = child
    return nodes


def read_rows(folder: Path, stream: str) -> list[Row]:
    path = folder / "metrics" / f"{stream}.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def throughput(arguments: list[str], seconds: float) -> Results:
    """Times `seconds` of training, from when compilation and the first updates are over."""
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.monotonic()
        process = start(folder, [*arguments, "--set", "run.log_seconds=2"])

        def wait_for(condition: Callable[[Row], bool]) -> Row:
            while process.poll() is None:
                if row := next(filter(condition, read_rows(folder, "training")), None):
                    return row
                time.sleep(0.2)
            raise RuntimeError(f"agent57 train {' '.join(arguments)} ended early.")

        try:
            wait_for(lambda row: row["env_steps"] > 0)
            first_steps = time.monotonic() - started
            warm = wait_for(lambda row: row["learner_updates"] > 2)["seconds"] + seconds / 8
            first = wait_for(lambda row: row["seconds"] >= warm)
            last = wait_for(lambda row: row["seconds"] >= first["seconds"] + seconds)
        finally:
            process.kill()
            process.wait()
        rows = read_rows(folder, "training")
    timed = [row for row in rows if first["seconds"] < row["seconds"] <= last["seconds"]]
    span = last["seconds"] - first["seconds"]
    activities = sorted({key for row in timed for key in row if "_time/" in key})
    shares = {key: sum(row.get(key, 0) for row in timed) for key in activities}
    return {
        "first_steps_after_seconds": first_steps,
        "steps_per_second": (last["env_steps"] - first["env_steps"]) / span,
        "updates_per_second": (last["learner_updates"] - first["learner_updates"]) / span,
        **{
            key: share / sum(v for k, v in shares.items() if k.split("/")[0] == key.split("/")[0])
            for key, share in shares.items()
        },
    }
