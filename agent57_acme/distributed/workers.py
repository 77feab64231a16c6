"""The actor, learner and evaluator nodes."""

import math
import time

import jax
import reverb

from agent57_acme import machine
from agent57_acme.acme_api.builder import Agent57Builder, weight_source
from agent57_acme.agent.behaviour import Place
from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.protocols import Report
from agent57_acme.agent.rollout import Rollout
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.distributed.job import Job
from agent57_acme.distributed.link import POLL_SECONDS, NodeLink, Phase
from agent57_acme.distributed.weights import TableVariableSource, WeightPublisher

_REPORT_SECONDS = 1.0
_FINAL_COUNTS_SECONDS = 4.0


class ActorNode:
    def __init__(self, job: Job, client: reverb.Client, number: int) -> None:
        config = job.plan.config
        networks = job.start_node(config.actor.device, threads=1)
        self._link = NodeLink(client)
        orders, size = self._link.orders, config.actor.environments
        rng, seed = node_seeds(config, "actor", number, size, orders.resumed_at)
        environments = job.make_batch(size, seed, job.plan.actor_threads)
        builder = Agent57Builder(config)
        actor = builder.make_batched_actor(
            rng,
            networks,
            builder.make_adder(client, self._link.stopping),
            TableVariableSource(client, networks),
            Place(number, config.actor.count),
            orders.progress.carried,
        )
        self._rollout = Rollout(actor, environments)
        # Each actor counts its own share, so that the budget does not wait on messages.
        remaining = config.run.steps - orders.resumed_at if config.run.steps else math.inf
        self._budget = remaining / config.actor.count

    def run(self) -> None:
        rollout, reported = self._rollout, -math.inf
        while rollout.env_steps < self._budget and not self._link.stopping():
            rollout.observe()
            rollout.act()
            if rollout.env_steps and time.monotonic() - reported >= _REPORT_SECONDS:
                self._link.report(rollout.actor.take_report())
                reported = time.monotonic()
        self._link.finish(rollout.actor.take_report())
        rollout.close()


class LearnerNode:
    def __init__(self, job: Job, client: reverb.Client) -> None:
        plan, config = job.plan, job.plan.config
        device, cpu_devices = ("gpu", 1) if plan.learner_on_gpu else ("cpu", config.learner.devices)
        networks = job.start_node(device, plan.learner_threads, cpu_devices)
        builder, key = Agent57Builder(config), jax.random.PRNGKey(config.run.seed)
        batches = builder.make_dataset_iterator(client)
        if plan.learner_on_gpu:
            machine.require_gpu("learner.device", machine.count_gpus())
        self._learner = builder.make_learner(key, networks, batches, client).core
        self._checkpoints, self._run = job.directory.checkpoints, config.run
        if self._checkpoints.exists():
            self._learner.restore(self._checkpoints.load_learner(networks))
        self._publisher = WeightPublisher(client, networks)
        self._publisher.offer(self._learner.weights)
        self._link = NodeLink(client)

    def run(self) -> None:
        try:
            self._train()
        except RuntimeError:  # Reverb is failing, but the weights are sound.
            self._save()
            raise
        report = self._learner.take_report()
        self._link.wait_for(Phase.SAVE, _FINAL_COUNTS_SECONDS)
        self._save()
        self._link.finish(report)

    def _train(self) -> None:
        reported = saved = time.monotonic()
        while not self._link.stopping():
            if self._learner.step():
                self._publisher.offer(self._learner.weights)
            if time.monotonic() - reported >= _REPORT_SECONDS:
                self._link.report(self._learner.take_report())
                reported = time.monotonic()
            if time.monotonic() - saved >= self._run.checkpoint_seconds:
                self._save()
                saved = time.monotonic()

    def _save(self) -> None:
        progress = self._link.orders.progress
        self._checkpoints.save(self._learner.save(), progress, self._run.checkpoints_kept)


class EvaluatorNode:
    def __init__(self, job: Job, client: reverb.Client, number: int) -> None:
        config = job.plan.config
        networks = job.start_node("cpu", threads=1)
        self._link = NodeLink(client)
        orders, size = self._link.orders, config.evaluation.episodes
        rng, seed = node_seeds(config, "evaluator", number, size, orders.resumed_at)
        self._evaluator = Evaluator(
            networks,
            job.make_batch(size, seed, 1),
            weight_source(TableVariableSource(client, networks)),
            rng,
            orders.progress.carried,
            self._position,
        )

    def run(self) -> None:
        while not self._link.stopping():
            orders = self._link.orders
            if not self._evaluator.is_due(orders.progress.env_steps - orders.resumed_at):
                time.sleep(POLL_SECONDS)
            elif report := self._evaluator.step():
                self._link.report(report)
        self._link.finish(Report("evaluator"))
        self._evaluator.rollout.close()

    def _position(self) -> dict[str, float]:
        progress = self._link.orders.progress
        return {"env_steps": progress.env_steps, "seconds": progress.seconds}
