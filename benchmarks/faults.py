"""Kills processes of a run at random, and checks that it resumes and learns all the same."""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import safetensors.numpy

from agent57_acme.runs.directory import RunDirectory
from benchmarks.common import Results, check
from benchmarks.runs import find_nodes

_INTERVAL_SECONDS = 2.0
_SAVE_ALLOWANCE_SECONDS = 1.0  # The clock reaches the learner by message, and a save takes time.
_STEPS_BETWEEN_LOGS = 20_000
_TASK = ["--env", "random_coin", "--config", "small", "--set"]
_TASK += [f"run.checkpoint_seconds={_INTERVAL_SECONDS}", "run.log_seconds=0.5"]
_TASK += ["evaluation.share=0.1"]


class Invocation:
    def __init__(self, folder: Path, *more: str) -> None:
        self.directory, self._output = RunDirectory(folder / "run"), folder / "output"
        self.saved = self.directory.checkpoints.load_progress()
        self._replay_unsaved = not list(folder.glob("run/replay/[0-9]*"))
        if newest := max(folder.glob("run/checkpoints/[0-9]*"), default=None):
            made = safetensors.numpy.load_file(newest / "learner.safetensors")["updates"]
            check(self.saved.learner_updates == made, "The count is not that of the saved state.")
            counted = self.directory.read_summary()["env_steps"]
            check(self.saved.env_steps <= counted + _STEPS_BETWEEN_LOGS, "Steps ran ahead.")
        command = [sys.executable, "-m", "agent57_acme", "train", "--run-dir", str(folder / "run")]
        with self._output.open("w") as output:
            self.process = subprocess.Popen([*command, *_TASK, *more], stdout=output, stderr=output)

    def output(self) -> str:
        return self._output.read_text()

    def wait_for_learning(self) -> None:
        """Waits for a new update, and checks what the run has resumed from."""
        updates = [0]
        while updates[-1] <= max(self.saved.learner_updates, updates[len(updates) // 2]):
            check(self.process.poll() is None, f"The run ended by itself:\n{self.output()}")
            time.sleep(0.1)
            shown = re.findall(r"([\d,]+) updates", self.output()) or ["0"]
            updates.append(int(shown[-1].replace(",", "")))
        check("Warning" not in self.output(), self.output())
        if self.saved.env_steps:
            check(f"Resuming at {self.saved.env_steps:,} steps" in self.output(), self.output())
            check("Restored" in self.output() or self._replay_unsaved, self.output())

    def processes(self) -> dict[str, psutil.Process]:
        return {"launcher": psutil.Process(self.process.pid)} | find_nodes(self.process.pid)

    def wait_for_save(self, part: str) -> bool:
        """Returns whether it caught one under way."""
        partial, deadline = self.directory.path / part / ".partial", time.monotonic() + 10
        while not partial.exists() and time.monotonic() < deadline:
            time.sleep(0.0002)
        return partial.exists()


def kill_at_random(launch: list[str], kills: int, seed: int) -> Results:
    rng, victims, lost, during_saves, resumes = random.Random(seed), [], [], 0, 0
    with tempfile.TemporaryDirectory() as name:
        run = Invocation(Path(name), *launch)
        try:
            for _ in range(kills):
                run.wait_for_learning()
                time.sleep(rng.uniform(0, _INTERVAL_SECONDS))
                processes = run.processes()
                victim = rng.choice([*sorted(processes), "all", "all"])
                if part := rng.choice([None, "checkpoints", "replay"]):
                    during_saves += run.wait_for_save(part)
                for process in processes.values() if victim == "all" else [processes[victim]]:
                    process.kill()
                victims.append(victim.partition("_")[0])
                if victims[-1] in ("actor", "evaluator"):
                    continue
                reached = run.directory.read_summary()["seconds"]
                check(run.process.wait(150) in (1, -9), run.output())
                check(not psutil.wait_procs(processes.values(), 30)[1], "A process is left.")
                resumed = Invocation(Path(name), *launch)
                lost.append(max(reached - max(resumed.saved.seconds, _learning_began(run)), 0))
                check(lost[-1] <= _INTERVAL_SECONDS + _SAVE_ALLOWANCE_SECONDS, f"Lost {lost} s.")
                run, resumes = resumed, resumes + 1
            run.wait_for_learning()
            run.process.terminate()
            check(run.process.wait() == 143, run.output())
            steps = run.directory.checkpoints.load_progress().env_steps + 1
            run = Invocation(Path(name), *launch, "--steps", str(steps))  # It ends, and evaluates.
            check(run.process.wait() == 0, run.output())
        finally:
            run.process.kill()
        summary = json.loads(Path(name, "run/summary.json").read_text())
    check(summary["eval_return"] >= 0.9, f"The task was not learnt: {summary}")
    return {
        "kills": {victim: victims.count(victim) for victim in sorted(set(victims))},
        "during_a_save": during_saves,
        "resumes": resumes,
        "most_seconds_lost": max(lost, default=0),
        "mean_seconds_lost": sum(lost) / max(len(lost), 1),
        **{key: summary[key] for key in ("env_steps", "eval_return")},
    }


def _learning_began(run: Invocation) -> float:
    """Returns the run's clock when it began to learn. Time spent starting up is no work lost."""
    rows = (run.directory.metrics / "training.jsonl").read_text().splitlines()
    whole = [json.loads(row) for row in rows if row.endswith("}")]
    begun = [row for row in whole if row["learner_updates"] <= run.saved.learner_updates]
    return begun[-1]["seconds"] if begun else 0.0
