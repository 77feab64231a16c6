"""Follows a run: counts, logs, shows progress and says when the budget is spent."""

import contextlib
import dataclasses
import importlib.metadata
import platform
import time
from typing import Any, Literal

import agent57_acme
from agent57_acme.agent.evaluator import Evaluation
from agent57_acme.agent.protocols import Report
from agent57_acme.config import Config
from agent57_acme.environments.games import human_normalised, published_scores
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.interval import Interval

StopReason = Literal["steps", "target", "minutes", "signal"]
_PACKAGES = [
    "jax",
    "jaxlib",
    "dm-haiku",
    "optax",
    "numpy",
    "ale-py",
    "dm-acme",
    "dm-reverb",
    "dm-launchpad",
]
_LABELS = {
    "extrinsic_error": "TD error",
    "mixed_error": "TD error",
    "episode_return": "return",
    "evaluation": "evaluation",
}


class Monitor:
    def __init__(self, directory: RunDirectory, config: Config) -> None:
        self._directory, self._config = directory, config
        self._progress = directory.checkpoints.load_progress()
        self._started = self._logged = time.monotonic()
        self._earlier_seconds = self._progress.seconds
        self._interval = Interval(config.arms.count)
        self._streak = 0
        self._shown: dict[str, float] = {}
        self._begun: set[str] = set()
        self._write_summary(eval_return=None, evaluation=None, error=None, versions=_versions())

    @property
    def progress(self) -> Progress:
        self._progress.seconds = self._earlier_seconds + time.monotonic() - self._started
        return self._progress

    def receive(self, report: Report) -> None:
        progress = self._progress
        progress.env_steps += report.env_steps
        progress.learner_updates += report.updates
        progress.episodes += len(report.episodes)
        progress.carried = report.carried or progress.carried
        self._interval.add(report)
        if report.evaluation:
            self._directory.append_metrics("evaluation", report.evaluation)
            progress.evaluation_arm = report.evaluation["arm"]
            mean = self._shown["evaluation"] = report.evaluation["mean"]
            self._streak = self._streak + 1 if mean >= self._config.run.target_return else 0
        if (report.env_steps or report.updates) and report.role not in self._begun:
            self._begun.add(report.role)  # The first steps and the first update are news.
            self.log()

    def stop_reason(self) -> StopReason | None:
        run = self._config.run
        if self._streak >= run.target_streak:
            return "target"
        if run.steps and self._progress.env_steps >= run.steps:
            return "steps"
        if run.minutes and time.monotonic() - self._started >= 60 * run.minutes:
            return "minutes"
        return None

    def log_if_due(self) -> None:
        if time.monotonic() - self._logged >= self._config.run.log_seconds:
            self.log()

    def log(self) -> None:
        now = time.monotonic()
        row = {**self._counts(), **self._interval.row(now - self._logged)}
        self._interval, self._logged = Interval(self._config.arms.count), now
        self._directory.append_metrics("training", row)
        self._write_summary()
        self._shown |= {name: row[name] for name in _LABELS if name in row}
        idle = "learner" not in self._begun and not row["steps_per_second"]
        say(_progress_line(row, self._shown) + ("  (starting and compiling)" if idle else ""))

    def finish(self, reason: StopReason, evaluation: Evaluation | None) -> None:
        run = self._config.run
        unmet = bool(run.steps) or run.target_return != float("inf")
        status = (
            "interrupted" if reason == "signal" or (reason == "minutes" and unmet) else "finished"
        )
        if evaluation:
            self._directory.append_metrics(
                "evaluation", {**self._counts(), **evaluation, "final": True}
            )
            say(_evaluation_line(evaluation, self._config.env.name))
        mean = evaluation["mean"] if evaluation else None
        self._write_summary(
            status=status, stopped_by=reason, eval_return=mean, evaluation=evaluation
        )
        why = {
            "steps": "at its step budget",
            "target": f"at its target return of {run.target_return:g}",
            "minutes": "at its time limit",
            "signal": "by a signal",
        }[reason]
        say(f"Run {status} {why}. It is saved in {self._directory.path}")

    def _counts(self) -> dict[str, Any]:
        progress = dataclasses.asdict(self.progress)
        return {
            key: progress[key] for key in ("env_steps", "learner_updates", "episodes", "seconds")
        }

    def _write_summary(self, **fields: Any) -> None:
        self._directory.update_summary(**self._counts(), **fields)


def say(line: str) -> None:
    """Prints at once. A terminal that has gone away does not end the run."""
    with contextlib.suppress(OSError):
        print(line, flush=True)


def _progress_line(row: dict[str, Any], shown: dict[str, float]) -> str:
    minutes, seconds = divmod(int(row["seconds"]), 60)
    parts = [
        f"{minutes:3d}:{seconds:02d}",
        f"{row['env_steps']:>11,} steps",
        f"{row['steps_per_second']:>6,.0f}/s",
        f"{row['learner_updates']:>8,} updates",
    ]
    parts += [f"{label} {shown[name]:,.3f}" for name, label in _LABELS.items() if name in shown]
    return "  ".join(parts)


def _evaluation_line(evaluation: Evaluation, environment: str) -> str:
    mean, episodes = evaluation["mean"], len(evaluation["returns"])
    line = f"Final evaluation: {mean:,.3f} over {episodes} episodes on arm {evaluation['arm']}"
    if evaluation["cut_short"]:
        line += f", {evaluation['cut_short']} of them cut short by evaluation.max_steps"
    elif environment in published_scores():
        line += f" ({human_normalised(environment, mean):.0%} of human)"
    return f"{line}."


def _versions() -> dict[str, str]:
    versions = {"agent57_acme": agent57_acme.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
