"""Actors and evaluators in one thread and the learner in another, with replay on the device.

The order of work depends on counts alone, so a seed repeats its run. Emulators run in their own
threads while the acting thread moves on to the next batch.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable

import jax

from agent57_acme.agent.builder import Builder, StartingPoint
from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.learner import Pacer
from agent57_acme.agent.learner_thread import LearnerThread
from agent57_acme.agent.reports import NodeReport, node_name
from agent57_acme.agent.rollout import Rollout
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import RunFailure
from agent57_acme.replay.device import DeviceReplay, ring_rows
from agent57_acme.replay.device_files import read_device_replay, write_device_replay
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system.stopwatch import Stopwatch
from agent57_acme.system.terminal import say
from agent57_acme.training.ending import announce, finish_run, record_stall
from agent57_acme.training.monitoring.monitor import Monitor, StopReason
from agent57_acme.training.plan import Plan
from agent57_acme.training.schedule import Schedule
from agent57_acme.training.stalls import Stall, Watchdog, watched

# One job stores its block and one fetches its weights. Updates come before and after each.
_JOBS_FOR_EACH_ACTOR = 6


class SingleProcessRun:
    def __init__(
        self,
        plan: Plan,
        builder: Builder,
        spec: Spec,
        make_batch: BatchFactory,
        directory: RunDirectory,
        signalled: Callable[[], bool],
    ) -> None:
        self._plan, self._builder, self._signalled = plan, builder, signalled
        self._networks = networks = builder.make_networks(spec)
        self._directory, self._config = directory, plan.config
        self._monitor = Monitor(directory, plan.config)
        self._resumed_at = self._monitor.resumed_at
        self._watchdog = Watchdog(
            plan.config,
            signalled,
            has_stepped=lambda: self._steps() > 0,
            before_exit=self._before_exit,
            warn=functools.partial(announce, directory),
        )
        self._make_batch = watched(make_batch, self._watchdog.call)

        replay_seed = node_seeds(plan.config, "replay", 0, 0, self._resumed_at).rng.integers(2**31)
        self._replay = DeviceReplay(
            networks, ring_rows(plan.config), jax.random.PRNGKey(replay_seed)
        )
        saved = directory.checkpoints.load_learner(networks)
        self._learner = builder.start_learner(networks, self._replay, saved)
        self._stopwatch = Stopwatch()  # The acting thread's.
        backlog = _JOBS_FOR_EACH_ACTOR * plan.config.actor.count
        self._learning = LearnerThread(self._learner, backlog, self._must_end_soon, self._stopwatch)
        self._saved_replay = directory.saved_replay(plan.config)
        self._saved_bandits = directory.checkpoints.load_bandits()
        if saved:
            say(self._saved_replay.restore(functools.partial(read_device_replay, self._replay)))
        self._rollouts: list[Rollout] = []
        self._evaluators: list[Evaluator] = []
        self._has_final_save = False

    def run(self) -> None:
        with self._watchdog, contextlib.closing(self._learning):
            try:
                reason = self._train_until_stopped()
            finally:
                self._monitor.close_display()
            self._save()
            self._has_final_save = True
            self._close_environments()
            cores, signalled = self._plan.cores, self._signalled
            finish_run(
                self._monitor,
                reason,
                self._builder,
                self._networks,
                self._make_batch,
                cores,
                signalled,
            )

    def _train_until_stopped(self) -> StopReason:
        """Saves before it raises, if the environment is at fault."""
        try:
            reason = self._train()
        except Stall as stall:
            if not (overdue := self._stop_reason()):
                self._collect_and_save()
                raise Stall(f"{stall} The run is saved. run.stall_seconds sets the wait.") from None
            announce(self._directory, f"Warning: {stall}")
            reason = overdue
        except (FloatingPointError, RunFailure):
            raise
        except Exception:
            if self._steps():
                with contextlib.suppress(Exception):  # The first error is the one to show.
                    self._collect_and_save()
            raise
        self._collect_reports()
        self._monitor.log()
        return reason

    def _train(self) -> StopReason:
        config, pacer = self._config, Pacer(self._config)
        self._start_actors_and_evaluators()
        schedule = Schedule(config.run, self._report, self._collect_and_save)
        while True:
            for rollout in self._rollouts:
                self._take_turn(rollout, pacer)
            schedule.run_due(report_now=0 < config.run.steps <= self._resumed_at + self._steps())
            if reason := self._stop_reason():
                return reason

    def _stop_reason(self) -> StopReason | None:
        return "signal" if self._signalled() else self._monitor.stop_reason()

    def _must_end_soon(self) -> bool:
        """Whether to drop pending updates. Other endings make them all, so that a seed repeats."""
        return self._stop_reason() in ("signal", "minutes")

    def _close_environments(self) -> None:
        """Gives up at the first stall, since the other batches would probably hang too."""
        try:
            for rollout in [*self._rollouts, *(each.rollout for each in self._evaluators)]:
                if not self._watchdog.has_given_up:
                    rollout.close()
        except Stall as stall:  # Closing finishes the step that was under way.
            announce(self._directory, f"Warning: {stall}")

    def _before_exit(self, stall: Stall, stop_signal: int) -> int:
        """The watchdog's thread calls this while the training thread is stuck in an environment."""
        if not self._has_final_save:
            self._collect_and_save()
        return record_stall(self._monitor, stall, stop_signal)

    def _take_turn(self, rollout: Rollout, pacer: Pacer) -> None:
        """Steps one actor. Other work is done while the device chooses its actions."""
        evaluating = [e for e in self._evaluators if e.is_due(self._steps())]
        rollout.observe()
        for evaluator in evaluating:
            evaluator.observe()
        self._stopwatch.lap("evaluation")
        if self._replay.ready:
            self._learning.update(pacer.updates_due(rollout.environments.size))
        rollout.act()
        for evaluator in evaluating:
            if report := evaluator.act():
                self._monitor.receive(report)
        self._stopwatch.lap("evaluation")

    def _steps(self) -> int:
        return sum(rollout.env_steps for rollout in self._rollouts)

    def _position(self) -> dict[str, float]:
        steps = self._resumed_at + self._steps()
        return {"env_steps": steps, "seconds": self._monitor.progress.seconds}

    def _report(self) -> None:
        self._collect_reports(wait=False)
        self._monitor.log_if_due()
        self._stopwatch.lap("logging")

    def _collect_and_save(self) -> None:
        self._collect_reports()
        self._save()

    def _collect_reports(self, wait: bool = True) -> None:
        """After a `wait`, the learner is idle and the monitor has counted every update."""
        self._monitor.receive(NodeReport("process", seconds=self._stopwatch.take()))
        for rollout in self._rollouts:
            self._monitor.receive(rollout.actor.take_report())
        # The learner's own seconds are left out: this thread's stopwatch has the waits for it.
        for report in self._learning.take_reports(wait):
            self._monitor.receive(dataclasses.replace(report, seconds={}))

    def _save(self) -> None:
        run, evaluating = self._config.run, [evaluator.rollout for evaluator in self._evaluators]
        for role, rollouts in (("actor", self._rollouts), ("evaluator", evaluating)):
            for number, rollout in enumerate(rollouts):
                self._saved_bandits[node_name(role, number)] = rollout.save_bandits()
        self._directory.checkpoints.save(
            self._learner.save(), self._monitor.progress, self._saved_bandits, run.checkpoints_kept
        )
        if run.save_replay:
            with self._saved_replay.replace() as folder:
                write_device_replay(self._replay, folder, self._plan.cores)
        self._stopwatch.lap("checkpoint")

    def _start_actors_and_evaluators(self) -> None:
        config, builder, networks = self._config, self._builder, self._networks
        start = StartingPoint(self._resumed_at, self._monitor.progress.carried, self._saved_bandits)
        make_batch, cores, learning = self._make_batch, self._plan.cores, self._learning
        for number in range(config.actor.count):
            weights = learning.make_weight_source()
            writer = self._replay.make_writer(learning.submit)
            rollout = builder.start_actor(
                networks, number, make_batch, cores, weights, writer, start
            )
            rollout.actor.stopwatch = self._stopwatch
            self._rollouts.append(rollout)
        for number in range(config.evaluation.evaluators):
            evaluator = builder.start_evaluator(
                networks, number, make_batch, cores, learning.weights, self._position, start
            )
            self._evaluators.append(evaluator)
