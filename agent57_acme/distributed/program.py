"""The Launchpad program: replay, coordinator, learner, actors and evaluators."""

import functools
import os
from collections.abc import Callable
from typing import Any

import launchpad as lp

from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.distributed.coordinator import CoordinatorNode
from agent57_acme.distributed.job import Job
from agent57_acme.distributed.learner import LearnerNode
from agent57_acme.distributed.players import ActorNode, EvaluatorNode
from agent57_acme.distributed.replay import ReplayNode
from agent57_acme.environments.python_batch import PythonBatch
from agent57_acme.environments.registry import batch_factory, with_canonical_name
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.start_up import check_run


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
    directory.check(config)
    plan, spec, lines = check_run(config, make_batch, directory)
    spec = directory.claim(plan.config, spec)
    print(*lines, sep="\n", flush=True)
    return build_program(Job(plan, spec, make_batch, directory))


def build_program(job: Job) -> lp.Program:
    config, program = job.plan.config, lp.Program("agent57")
    replay = program.add_node(ReplayNode(job), label="replay")
    program.add_node(lp.PyClassNode(CoordinatorNode, job, replay), label="coordinator")
    program.add_node(lp.PyClassNode(LearnerNode, job, replay), label="learner")
    for number in range(config.actor.count):
        program.add_node(lp.PyClassNode(ActorNode, job, replay, number), label="actor")
    for number in range(config.evaluation.evaluators):
        program.add_node(lp.PyClassNode(EvaluatorNode, job, replay, number), label="evaluator")
    return program
