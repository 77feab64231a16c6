"""Follows a run: counts, logs, shows progress and says when the budget is spent."""

import dataclasses
import math
import time
from typing import Any, Literal

import numpy as np

from agent57_acme.agent.evaluator import Evaluation
from agent57_acme.agent.reports import NodeReport
from agent57_acme.config import Config
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.games import has_human_score, human_normalised
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system.terminal import say
from agent57_acme.system.versions import library_versions
from agent57_acme.training.monitoring.display import Status, make_display
from agent57_acme.training.monitoring.interval import Interval
from agent57_acme.training.monitoring.tensorboard import EventFile
from agent57_acme.training.monitoring.weights_and_biases import WandbLog, finish_wandb

StopReason = Literal["steps", "target", "minutes", "callback", "signal"]
_TOTALS = ("env_steps", "learner_updates", "episodes", "seconds")


class Monitor:
    def __init__(self, directory: RunDirectory, config: Config) -> None:
        self.directory, self._config = directory, config
        self._progress = directory.checkpoints.load_progress()
        # A checkpoint's arm is provisional until the arms have played its weights. Till then it is
        # the winner of the latest trial, or else arm 0: a bandit may not have had time.
        if not (config.evaluation.bandit and config.evaluation.trials):
            self._progress.evaluation_arm = 0
        self._progress.arm_is_provisional = config.evaluation.bandit and config.arms.count > 1
        self.resumed_at = self._progress.env_steps
        self.best_return = directory.checkpoints.best_return()
        self._started = self._logged = time.monotonic()
        self._earlier_seconds = self._progress.seconds
        self._interval = Interval(config.arms.count)
        self._streak = 0
        self._met_target = self._callback_said_stop = False
        self._latest: dict[str, Any] = {}
        self._roles_begun: set[str] = set()
        self._pace_from: tuple[float, int] | None = None  # Time and steps at the first update.
        self._events = EventFile(directory.tensorboard, self._first_tensorboard_step())
        self._wandb = WandbLog(directory, config)
        self._display = make_display()
        self._write_summary(
            **dict.fromkeys(("stopped_by", "eval_return", "evaluation", "error")),
            versions=library_versions(),
        )

    @property
    def progress(self) -> Progress:
        self._progress.seconds = self._earlier_seconds + time.monotonic() - self._started
        return self._progress

    def receive(self, report: NodeReport) -> None:
        progress = self._progress
        progress.env_steps += report.env_steps
        progress.learner_updates += report.updates
        progress.episodes += len(report.episodes)
        progress.carried = report.actor_statistics or progress.carried
        self._interval.add(report)
        if report.evaluation:
            self._record_evaluation(report, report.evaluation)
            if self._config.evaluation.trials:
                progress.evaluation_arm = report.evaluation["arm"]
            mean = self._latest["evaluation"] = report.evaluation["mean"]
            self._streak = self._streak + 1 if mean >= self._config.run.target_return else 0
            self._met_target |= self._streak >= self._config.run.target_streak
        if report.updates and not self._pace_from:
            self._pace_from = time.monotonic(), progress.env_steps
        if (report.env_steps or report.updates) and report.role not in self._roles_begun:
            self._roles_begun.add(report.role)  # Log the first steps and the first update at once.
            self.log()

    def stop_reason(self) -> StopReason | None:
        run = self._config.run
        if self._met_target:
            return "target"
        if run.steps and self._progress.env_steps >= run.steps:
            return "steps"
        if run.minutes and time.monotonic() - self._started >= 60 * run.minutes:
            return "minutes"
        return "callback" if self._callback_said_stop else None

    def log_if_due(self) -> None:
        if time.monotonic() - self._logged >= self._config.run.log_seconds:
            self.log()
        else:
            self._display.refresh(self._status())

    def log(self) -> None:
        now = time.monotonic()
        row = {**self._totals(), **self._interval.row(now - self._logged)}
        self._interval, self._logged = Interval(self._config.arms.count), now
        self._record("training", row)
        self._write_summary()
        self._latest |= row
        self._display.log(self._status())

    def close_display(self) -> None:
        self._display.close()

    def finish(self, reason: StopReason, final: NodeReport | None) -> None:
        """Records the final evaluation, if there was one, and how the run ended."""
        run, evaluation = self._config.run, final.evaluation if final else None
        has_goal = bool(run.steps) or run.target_return != math.inf
        stopped_early = reason == "signal" or (reason in ("minutes", "callback") and has_goal)
        status = "interrupted" if stopped_early else "finished"
        if final and evaluation:
            self._record_evaluation(final, {**self._totals(), **evaluation, "final": True})
            say(_evaluation_line(evaluation, self._config.env))
        mean = evaluation["mean"] if evaluation else None
        self._write_summary(
            status=status, stopped_by=reason, eval_return=mean, evaluation=evaluation
        )
        finish_wandb(self.directory)
        why = {
            "steps": "at its step budget",
            "target": f"at its target return of {run.target_return:g}",
            "minutes": "at its time limit",
            "callback": "by its callback",
            "signal": "by a signal",
        }[reason]
        say(f"Run {status} {why}. It is saved in {self.directory.path}")

    def _record(self, stream: str, row: dict[str, Any]) -> None:
        self.directory.append_metrics(stream, row)
        self._events.add(stream, row)
        self._wandb.add(stream, row)
        if on_row := self.directory.on_row:
            answer = on_row({"stream": stream, **self._totals(), **row})
            self._callback_said_stop |= isinstance(answer, bool | np.bool_) and bool(answer)

    def _first_tensorboard_step(self) -> int:
        """Returns where logging goes on. After a kill, rows past the checkpoint are overwritten."""
        summary = self.directory.read_summary()
        if not self.resumed_at:
            return 0
        stopped_here = summary.get("env_steps") == self.resumed_at
        return max(self.resumed_at + 1, summary.get("tensorboard_step", 0) * stopped_here)

    def _record_evaluation(self, report: NodeReport, row: Evaluation) -> None:
        self._record("evaluation", row)
        if report.weights is not None and row["mean"] > self.best_return:
            self.best_return = row["mean"]
            position = {key: row[key] for key in _TOTALS if key in row}
            progress = dataclasses.replace(
                self._progress, evaluation_arm=row["arm"], arm_is_provisional=False, **position
            )
            self.directory.checkpoints.save_best(report.weights, progress, row["mean"])

    def _status(self) -> Status:
        run, now, steps = self._config.run, time.monotonic(), self._progress.env_steps
        fractions, seconds_left = [], []
        if run.minutes:
            fractions.append(min((now - self._started) / (60 * run.minutes), 1))
            seconds_left.append(max(self._started + 60 * run.minutes - now, 0))
        if run.steps:
            fractions.append(min(steps / run.steps, 1))
            if self._pace_from and steps > self._pace_from[1]:
                pace = (now - self._pace_from[0]) / (steps - self._pace_from[1])
                seconds_left.append(max(run.steps - steps, 0) * pace)
        return Status(
            self._latest | self._totals(),
            max(fractions, default=None),
            min(seconds_left, default=None),
            starting="learner" not in self._roles_begun
            and not self._latest.get("steps_per_second"),
        )

    def _totals(self) -> dict[str, Any]:
        return {key: getattr(self.progress, key) for key in _TOTALS}

    def _write_summary(self, **fields: Any) -> None:
        if self.directory.checkpoints.exists():
            fields["has_saved"] = True  # This shows later whether checkpoints have been deleted.
        self.directory.update_summary(
            **self._totals(), tensorboard_step=self._events.next_step, **fields
        )


def _evaluation_line(evaluation: Evaluation, environment: EnvConfig) -> str:
    mean, episodes = evaluation["mean"], len(evaluation["returns"])
    line = f"Final evaluation: {mean:,.3f} over {episodes} episodes on arm {evaluation['arm']}"
    if evaluation["cut_short"]:
        line += f", {evaluation['cut_short']} of them cut short by evaluation.max_steps"
    elif has_human_score(environment):
        line += f" ({human_normalised(environment.name, mean):.0%} of human)"
    return f"{line}."
