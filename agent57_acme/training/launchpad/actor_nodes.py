"""The actor and evaluator nodes. They need no disk, so they may run on any host."""

import math
import time

import reverb

from agent57_acme.agent.reports import NodeReport, node_name
from agent57_acme.system import machine
from agent57_acme.training.launchpad.heartbeat import beat
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.link import POLL_SECONDS, NodeLink
from agent57_acme.training.launchpad.weights import WeightSubscriber
from agent57_acme.training.schedule import report_seconds

_RELEASE_SECONDS = 1.0


class ActorNode:
    def __init__(self, job: Job, client: reverb.Client, number: int) -> None:
        config, self._number = job.plan.config, number
        self._report_seconds = report_seconds(config.run)
        builder, networks = job.start_node(config.actor.device, threads=1)
        self._link = NodeLink(client, node_name("actor", number))
        # The steps that this actor took before it was restarted.
        self._earlier_steps = self._link.orders.taken[number]
        self._writer = builder.make_writer(client, self._stopping)
        self._rollout = builder.start_actor(
            networks,
            number,
            job.make_watched_batch,
            job.actor_threads,
            WeightSubscriber(client, networks),
            self._writer,
            self._link.starting_point(),
        )

    def run(self) -> None:
        rollout, reported, was_allowed = self._rollout, -math.inf, True
        while not self._stopping():
            steps = self._earlier_steps + rollout.env_steps
            allowed = steps < self._link.orders.allowed[self._number]
            if allowed:
                rollout.observe()
                rollout.act()
            # Report even when idle, or the coordinator gives this actor's steps to another.
            should_report = rollout.env_steps > 0 or not allowed
            due = time.monotonic() - reported >= self._report_seconds
            lease_just_ended = was_allowed and not allowed
            if (should_report and due) or lease_just_ended:
                self._link.report(self._take_report())
                reported = time.monotonic()
            if not allowed:
                time.sleep(POLL_SECONDS)
                rollout.actor.stopwatch.lap("budget")
            was_allowed = allowed
        self._link.finish(self._take_report())
        rollout.close()

    def _stopping(self) -> bool:
        # The writer calls this while it waits for replay, so that waiting is not taken for a stall.
        beat()
        return self._link.stopping()

    def _take_report(self) -> NodeReport:
        report = self._rollout.actor.take_report()
        report.metrics |= self._writer.take_metrics()
        report.bandits = self._rollout.take_changed_bandits()
        return report


class EvaluatorNode:
    def __init__(self, job: Job, client: reverb.Client, number: int) -> None:
        builder, networks = job.start_node("cpu", threads=1)
        self._link = NodeLink(client, node_name("evaluator", number))
        start, weights = self._link.starting_point(), WeightSubscriber(client, networks)
        self._first_step = start.env_steps
        self._evaluator = builder.start_evaluator(
            networks, number, job.make_watched_batch, 1, weights, self._position, start
        )

    def run(self) -> None:
        rollout, released = self._evaluator.rollout, time.monotonic()
        while not self._link.stopping():
            beat()
            if time.monotonic() - released >= _RELEASE_SECONDS:
                machine.release_freed_memory()  # A round's large buffers leave holes in the heap.
                released = time.monotonic()
            if not self._evaluator.is_due(self._link.orders.progress.env_steps - self._first_step):
                time.sleep(POLL_SECONDS)
            elif (report := self._evaluator.step()) and report.evaluation:
                if report.evaluation["mean"] <= self._link.orders.best_return:
                    report.weights = None  # Only the best are kept.
                report.bandits = rollout.take_changed_bandits()
                self._link.report(report)
        self._link.finish(NodeReport("evaluator", bandits=rollout.take_changed_bandits()))
        rollout.close()

    def _position(self) -> dict[str, float]:
        progress = self._link.orders.progress
        return {"env_steps": progress.env_steps, "seconds": progress.seconds}
