"""`--launch single`: this process runs everything, with replay on the learner's device."""

from collections.abc import Callable

from agent57_acme.agent.builder import load_builder
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.registry import batch_factory, deferred_batch_factory
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError
from agent57_acme.replay.layout import block_shapes, count_bytes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.training import memory
from agent57_acme.training.checks import CheckedRun, check_run
from agent57_acme.training.cluster.file import Cluster
from agent57_acme.training.plan import Plan, learner_gets_gpu, with_actor_defaults
from agent57_acme.training.single_process import SingleProcessRun
from agent57_acme.training.stalls import Watchdog, watched


def make_plan(config: Config) -> Plan:
    on_gpu = learner_gets_gpu(config, machine.count_gpus)
    actors = 2 if on_gpu else 1  # One batch emulates while the other is on the GPU.
    config = with_actor_defaults(config, actors, acting_on_gpu=on_gpu)
    cores = machine.available_cores()
    return Plan(config, on_gpu, cores, config.actor.count, config.evaluation.evaluators)


def estimate_memory(plan: Plan, networks: Networks) -> memory.Estimate:
    per_block = count_bytes(block_shapes(networks))
    if plan.learner_on_gpu:
        return memory.on_gpu(plan, networks, per_block)
    return memory.on_host(plan, networks, per_block, processes=1)


@ending_with_this_process()
def check(config: Config, directory: RunDirectory, cluster: Cluster | None) -> CheckedRun:
    if cluster:
        raise InputError("--cluster needs --launch local_mp, since 'single' is one process.")
    machine.prepare_process(config.learner.device, machine.available_cores())
    with Watchdog(config) as watchdog:
        make_batch = watched(deferred_batch_factory(config.env), watchdog.call)
        return check_run(make_plan(config), make_batch, directory, estimate_memory)


@ending_with_this_process()
def start(
    plan: Plan,
    spec: Spec,
    directory: RunDirectory,
    cluster: Cluster | None,
    signalled: Callable[[], bool],
) -> None:
    builder, make_batch = load_builder(plan.config), batch_factory(plan.config.env)
    SingleProcessRun(plan, builder, spec, make_batch, directory, signalled).run()
