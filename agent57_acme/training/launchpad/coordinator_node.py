"""The node that owns the budget and the run directory, and ends the program."""

import functools
import math
import signal
import threading
import time
from collections.abc import Callable

import launchpad as lp
import reverb

from agent57_acme.agent.reports import NodeReport
from agent57_acme.system.terminal import say
from agent57_acme.training.ending import announce, finish_run, record_stall
from agent57_acme.training.launchpad.budget import Budget
from agent57_acme.training.launchpad.heartbeat import beat
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.link import POLL_SECONDS, CoordinatorLink, Orders, Phase
from agent57_acme.training.monitoring.monitor import Monitor, StopReason
from agent57_acme.training.stalls import Stall, Watchdog, watched

_STOP_SECONDS = 3.0
_BANDITS_SECONDS = 1.0


class CoordinatorNode:
    def __init__(self, job: Job, client: reverb.Client) -> None:
        config = job.plan.config
        self._job, self._link = job, CoordinatorLink(client)
        self._builder, self._networks = job.start_node("cpu", job.plan.cores)
        self._monitor = Monitor(job.directory, config)
        steps = config.run.steps - self._monitor.resumed_at if config.run.steps else math.inf
        self._budget, self._started = Budget(steps, config.actor.count), time.monotonic()
        self._bandits = job.directory.checkpoints.load_bandits()
        self._bandits_changed, self._bandits_sent = True, -math.inf
        self._notices = job.directory.open_notices()
        self._finished: set[str] = set()
        self._signalled: threading.Event = lp.stop_event()
        self._stop_program: Callable[[], None] = lp.context.get_context().program_stopper

    def run(self) -> None:
        job, monitor = self._job, self._monitor
        with Watchdog(
            job.plan.config,
            self._signalled.is_set,
            has_stepped=lambda: any(self._budget.taken),
            before_exit=self._before_exit,
            warn=functools.partial(announce, job.directory),
        ) as watchdog:
            reason, cores = self._train_and_save(), job.plan.cores
            make_batch = watched(job.make_batch, watchdog.call)
            finish_run(
                monitor, reason, self._builder, self._networks, make_batch, cores, _signalled
            )
        lp.stop()

    def _before_exit(self, stall: Stall, stop_signal: int) -> int:
        """Only the final evaluation can stall here, and the run is saved by then."""
        stop_signal = signal.SIGTERM if stop_signal or self._signalled.is_set() else 0
        record_stall(self._monitor, stall, stop_signal)
        self._stop_program()
        return 0 if stop_signal else 1

    def _train_and_save(self) -> StopReason:
        config = self._job.plan.config
        try:
            self._follow(Phase.TRAIN, lambda: _signalled() or bool(self._monitor.stop_reason()))
            reason: StopReason = self._monitor.stop_reason() or "signal"
            players = config.actor.count + config.evaluation.evaluators
            self._follow(
                Phase.STOP, lambda: len(self._finished - {"learner"}) == players, _STOP_SECONDS
            )
            self._bandits_sent = -math.inf
            self._follow(Phase.SAVE, lambda: "learner" in self._finished)
            self._monitor.log()
        finally:
            self._monitor.close_display()
        self._send(Phase.DONE)
        return reason

    def _follow(self, phase: Phase, done: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while True:
            beat()
            self._send(phase)
            for report in self._link.take_reports():
                self._receive(report)
            for notice in self._notices.readlines():
                say(notice.rstrip())
            if done() or time.monotonic() >= deadline:
                return
            self._monitor.log_if_due()
            time.sleep(POLL_SECONDS)

    def _send(self, phase: Phase) -> None:
        now, monitor, budget = time.monotonic(), self._monitor, self._budget
        if self._bandits_changed and now - self._bandits_sent >= _BANDITS_SECONDS:
            self._link.send_bandits(self._bandits)
            self._bandits_changed, self._bandits_sent = False, now
        budget.deal(now - self._started)
        self._link.send(
            Orders(phase, monitor.progress, monitor.best_return, budget.taken, budget.allowed)
        )

    def _receive(self, report: NodeReport) -> None:
        self._monitor.receive(report)
        if report.role == "actor":
            number = int(report.node.rpartition("_")[2])
            self._budget.record(number, report.env_steps, time.monotonic() - self._started)
        if report.bandits is not None:
            self._bandits[report.node], self._bandits_changed = report.bandits, True
        if report.final:
            self._finished.add(report.node)


def _signalled() -> bool:
    beat()
    return lp.stop_event().is_set()
