"""The Launchpad program: replay, coordinator, learner, actors and evaluators."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import launchpad as lp
import reverb

from agent57_acme.acme_api.builder import Agent57Builder
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.distributed.channels import Broadcast, Mailbox
from agent57_acme.distributed.coordinator import CoordinatorNode
from agent57_acme.distributed.job import Job
from agent57_acme.distributed.link import ORDERS_TABLE, REPORTS_TABLE, NodeLink, Phase
from agent57_acme.distributed.weights import WEIGHTS_TABLE
from agent57_acme.distributed.workers import ActorNode, EvaluatorNode, LearnerNode
from agent57_acme.environments.python_batch import PythonBatch
from agent57_acme.environments.registry import batch_factory, with_canonical_name
from agent57_acme.replay.reverb_server import LoopbackServer
from agent57_acme.replay.reverb_table import ratio_limiter
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.plan import check_run


def make_program(
    make_environment: Callable[[int], Any] | None, config: Config, run_dir: str | os.PathLike[str]
) -> lp.Program:
    """Checks the run, claims its directory and returns a program for `lp.launch`.

    Args:
        make_environment: takes a seed. None stands for the environment that `env.name` names.
        config: the settings.
        run_dir: a new directory, or a run to continue.
    """
    config = replace(config, {"run.launch": "local_mp"})
    if make_environment is None:
        config = with_canonical_name(config)
        make_batch = batch_factory(config.env)
    else:
        name = getattr(make_environment, "__name__", "make_environment")
        named = replace(config, {"env.name": config.env.name or name}).env
        make_batch = functools.partial(PythonBatch, named, make_environment)
    directory = RunDirectory(run_dir)
    plan, spec, lines = check_run(config, make_batch)
    spec = directory.claim(plan.config, spec)
    print(*lines, sep="\n", flush=True)
    return build_program(Job(plan, spec, make_batch, directory))


def build_program(job: Job) -> lp.Program:
    config, program = job.plan.config, lp.Program("agent57")
    replay = program.add_node(ReplayNode(functools.partial(_make_tables, job)), label="replay")
    program.add_node(lp.PyClassNode(CoordinatorNode, job, replay), label="coordinator")
    program.add_node(lp.PyClassNode(LearnerNode, job, replay), label="learner")
    for number in range(config.actor.count):
        program.add_node(lp.PyClassNode(ActorNode, job, replay, number), label="actor")
    for number in range(config.evaluation.evaluators):
        program.add_node(lp.PyClassNode(EvaluatorNode, job, replay, number), label="evaluator")
    return program


class ReplayNode(lp.ReverbNode):
    """Refuses other hosts, and outlasts a stop signal until the run has saved."""

    def run(self) -> None:
        port = lp.get_port_from_address(self.reverb_address.resolve())
        server = LoopbackServer(self._priority_tables_fn(), port)
        lp.wait_for_stop()
        link = NodeLink(server.make_client())
        link.fail_if_signalled_alone()
        link.wait_for(Phase.DONE, math.inf)  # Any launcher kills a node that lingers.
        server.stop()


def _make_tables(job: Job) -> list[reverb.Table]:
    config = job.plan.config
    return [
        *Agent57Builder(config).make_replay_tables(job.spec, ratio_limiter(config)),
        Broadcast.table(WEIGHTS_TABLE),
        Broadcast.table(ORDERS_TABLE),
        Mailbox.table(REPORTS_TABLE),
    ]
