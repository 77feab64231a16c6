"""The node that owns the budget and the run directory, and ends the program."""

import math
import time
from collections.abc import Callable

import launchpad as lp
import reverb

from agent57_acme.distributed.job import Job
from agent57_acme.distributed.link import POLL_SECONDS, CoordinatorLink, Orders, Phase
from agent57_acme.runs.monitor import Monitor, StopReason
from agent57_acme.runs.policy import final_evaluation

_ACTOR_STOP_SECONDS = 3.0


class CoordinatorNode:
    def __init__(self, job: Job, client: reverb.Client) -> None:
        self._job, self._link = job, CoordinatorLink(client)
        self._networks = job.start_node("cpu", job.plan.cores)
        self._monitor = Monitor(job.directory, job.plan.config)
        self._resumed_at = self._monitor.progress.env_steps
        self._finished: list[str] = []

    def run(self) -> None:
        job, signalled = self._job, lp.stop_event().is_set
        self._follow(Phase.TRAIN, lambda: signalled() or bool(self._monitor.stop_reason()))
        reason: StopReason = self._monitor.stop_reason() or "signal"
        actors = job.plan.config.actor.count
        self._follow(
            Phase.STOP, lambda: self._finished.count("actor") == actors, _ACTOR_STOP_SECONDS
        )
        self._follow(Phase.SAVE, lambda: "learner" in self._finished)
        self._monitor.log()
        self._link.send(Orders(Phase.DONE, self._resumed_at, self._monitor.progress))
        evaluation = final_evaluation(
            job.directory, self._networks, job.make_batch, job.plan.cores, signalled
        )
        self._monitor.finish("signal" if signalled() else reason, evaluation)
        lp.stop()

    def _follow(self, phase: Phase, done: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while True:
            self._link.send(Orders(phase, self._resumed_at, self._monitor.progress))
            for report in self._link.take_reports():
                self._monitor.receive(report)
                if report.final:
                    self._finished.append(report.role)
            if done() or time.monotonic() >= deadline:
                return
            self._monitor.log_if_due()
            time.sleep(POLL_SECONDS)
