"""Actors, learner and evaluators in one thread, with replay on the device.

The order of work depends on counts alone, so a seed repeats its run. Emulators run in their own
threads, and the device works through its queue, while this thread moves on to the next batch.
"""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable

import jax

from agent57_acme.agent.behaviour import Place
from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.learner import Learner
from agent57_acme.agent.pacing import Pacer
from agent57_acme.agent.protocols import Report, node_name
from agent57_acme.agent.rollout import Rollout, make_training_actor
from agent57_acme.agent.seeds import Seeds, node_seeds
from agent57_acme.agent.stopwatch import Stopwatch
from agent57_acme.algorithm.networks import Networks
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.errors import RunFailure
from agent57_acme.evaluation.final import finish_run
from agent57_acme.replay.device import DeviceReplay, ring_rows
from agent57_acme.replay.device_files import read_device_replay, write_device_replay
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.display import say
from agent57_acme.runs.monitor import Monitor, StopReason
from agent57_acme.runs.plan import Plan

_REPORT_SECONDS = 1.0


class SingleProcessRun:
    def __init__(
        self, plan: Plan, networks: Networks, make_batch: BatchFactory, directory: RunDirectory
    ) -> None:
        self._plan, self._networks, self._make_batch = plan, networks, make_batch
        self._directory, self._config = directory, plan.config
        self._monitor = Monitor(directory, plan.config)
        self._resumed_at = self._monitor.resumed_at

        replay_seed = self._seeds("replay", 0, 0).rng.integers(2**31)
        self._replay = DeviceReplay(
            networks, ring_rows(plan.config), jax.random.PRNGKey(replay_seed)
        )
        self._learner = Learner(networks, jax.random.PRNGKey(plan.config.run.seed), self._replay)
        self._stopwatch = self._learner.stopwatch = Stopwatch()  # One thread has one clock.
        self._saved_replay = directory.saved_replay(plan.config)
        self._saved_bandits = directory.checkpoints.load_bandits()
        if directory.checkpoints.exists():
            self._learner.restore(directory.checkpoints.load_learner(networks))
            say(self._saved_replay.restore(functools.partial(read_device_replay, self._replay)))
        self._rollouts = [self._make_rollout(n) for n in range(plan.config.actor.count)]
        self._evaluators = [
            self._make_evaluator(n) for n in range(plan.config.evaluation.evaluators)
        ]

    def run(self, signalled: Callable[[], bool]) -> None:
        try:
            reason = self._train(signalled)
            self._collect_reports()
            self._monitor.log()
        except (FloatingPointError, RunFailure):
            raise
        except Exception:
            with contextlib.suppress(Exception):  # The first error is the one to show.
                self._save()
            raise
        finally:
            self._monitor.close_display()
        self._save()
        for rollout in [*self._rollouts, *(evaluator.rollout for evaluator in self._evaluators)]:
            rollout.close()
        cores = self._plan.cores
        finish_run(self._monitor, reason, self._networks, self._make_batch, cores, signalled)

    def _train(self, signalled: Callable[[], bool]) -> StopReason:
        def stop_reason() -> StopReason | None:
            return "signal" if signalled() else self._monitor.stop_reason()

        run, pacer = self._config.run, Pacer(self._config)
        reported = saved = time.monotonic()
        while True:
            for rollout in self._rollouts:
                self._take_turn(rollout, pacer, stop_reason)
            now = time.monotonic()
            spent = run.steps and self._resumed_at + self._steps() >= run.steps
            if spent or now - reported >= min(_REPORT_SECONDS, run.log_seconds):
                self._collect_reports()
                self._monitor.log_if_due()
                self._stopwatch.lap("logging")
                reported = now
                if now - saved >= run.checkpoint_seconds:
                    self._save()
                    saved = time.monotonic()
            if reason := stop_reason():
                return reason

    def _take_turn(self, rollout: Rollout, pacer: Pacer, stopping: Callable[[], object]) -> None:
        """Queues inference ahead of learning, so that the emulator never waits for an update."""
        evaluating = [e for e in self._evaluators if e.is_due(self._steps())]
        rollout.observe()
        for evaluator in evaluating:
            evaluator.observe()
        self._stopwatch.lap("evaluation")
        if self._replay.ready:
            for _ in range(pacer.updates_due(rollout.environments.size)):
                if stopping():
                    break
                self._learner.step()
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

    def _collect_reports(self) -> None:
        self._monitor.receive(Report("process", seconds=self._stopwatch.take()))
        for rollout in self._rollouts:
            self._monitor.receive(rollout.actor.take_report())
        # Its clock is the process's, which is counted above.
        self._monitor.receive(dataclasses.replace(self._learner.take_report(), seconds={}))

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
        else:
            self._saved_replay.discard()  # It would only grow stale.
        self._stopwatch.lap("checkpoint")

    def _seeds(self, role: str, number: int, batch: int) -> Seeds:
        return node_seeds(self._config, role, number, batch, self._resumed_at)

    def _make_rollout(self, number: int) -> Rollout:
        size, carried = self._config.actor.environments, self._monitor.progress.carried
        rng, seed = self._seeds("actor", number, size)
        place = Place(number, self._config.actor.count)
        writer = self._replay.make_writer()
        actor = make_training_actor(
            self._networks, size, self._learner.weights, writer, rng, place, carried
        )
        actor.stopwatch = self._stopwatch
        rollout = Rollout(actor, self._make_batch(size, seed, self._plan.cores))
        rollout.restore_bandits(self._saved_bandits, "actor", number)
        return rollout

    def _make_evaluator(self, number: int) -> Evaluator:
        size, carried = self._config.evaluation.episodes, self._monitor.progress.carried
        rng, seed = self._seeds("evaluator", number, size)
        environments = self._make_batch(size, seed, self._plan.cores)
        evaluator = Evaluator(
            self._networks, environments, self._learner.weights, rng, carried, self._position
        )
        evaluator.rollout.restore_bandits(self._saved_bandits, "evaluator", number)
        return evaluator
