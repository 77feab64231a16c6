"""The Launchpad program: replay, coordinator, learner, actors and evaluators."""

from typing import Any

import launchpad as lp
from absl import flags

from agent57_acme.agent.reports import node_name
from agent57_acme.training.launchpad.actor_nodes import ActorNode, EvaluatorNode
from agent57_acme.training.launchpad.coordinator_node import CoordinatorNode
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.learner_node import LearnerNode
from agent57_acme.training.launchpad.replay_node import ReplayNode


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


def bind(program: lp.Program) -> dict[str, Any]:
    """Does for each node what `lp.launch` would, and returns the nodes by name."""
    flags.FLAGS(["agent57", "--lp_termination_notice_secs=-1"])
    nodes = {}
    for label, group in program.groups.items():
        for number, node in enumerate(group):
            # The coordinator's exit ends the program, so `lp.stop` has nothing to do.
            node.launch_context.initialize(lp.LaunchType.LOCAL_MULTI_PROCESSING, None, lambda: None)
            for handle in node.input_handles:
                handle.connect(node, label)
            nodes[node_name(label, number) if label in ("actor", "evaluator") else label] = node
    return nodes
