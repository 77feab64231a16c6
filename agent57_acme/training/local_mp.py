"""`--launch local_mp`: a process for each node of the Launchpad program, with replay in Reverb.

The Acme stack is imported inside the functions, so that bad input is refused without that wait.
"""

from collections.abc import Callable, Sequence

from agent57_acme import compat
from agent57_acme.agent.reports import is_actor
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.registry import deferred_batch_factory
from agent57_acme.environments.spec import Spec
from agent57_acme.replay.layout import compressed_block_bytes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine, sockets
from agent57_acme.system.children import call_in_child
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.training import memory
from agent57_acme.training.checks import CheckedRun, check_run
from agent57_acme.training.cluster.file import Cluster
from agent57_acme.training.plan import Plan, learner_gets_gpu, with_actor_defaults
from agent57_acme.training.stalls import Watchdog, watched

_REVERB_ITEM_BYTES = 2500
_FIXED_PROCESSES = 4  # The launcher, replay, the coordinator and the learner.


def make_plan(config: Config, elsewhere: Sequence[str] = ()) -> Plan:
    """`elsewhere` names the nodes that run on other hosts."""
    learner_on_gpu = learner_gets_gpu(config, machine.count_gpus_elsewhere)
    cores, acting_on_gpu = machine.available_cores(), config.actor.device == "gpu"
    if acting_on_gpu:
        actors = min(cores // 4, 4)
    elif learner_on_gpu:
        actors = cores - 3
    else:
        actors = cores // 2
    config = with_actor_defaults(config, max(actors, 1), acting_on_gpu)
    actors_elsewhere = sum(map(is_actor, elsewhere))
    actors_here = config.actor.count - actors_elsewhere
    evaluators_here = config.evaluation.evaluators - (len(elsewhere) - actors_elsewhere)
    return Plan(config, learner_on_gpu, cores, actors_here, evaluators_here)


def estimate_memory(plan: Plan, networks: Networks) -> memory.Estimate:
    per_block = compressed_block_bytes(networks) + _REVERB_ITEM_BYTES
    processes = _FIXED_PROCESSES + plan.actors_here + plan.evaluators_here
    return memory.on_host(plan, networks, per_block, processes)


def check(config: Config, directory: RunDirectory, cluster: Cluster | None) -> CheckedRun:
    compat.require_stack()
    if not cluster:
        return call_in_child(_check_this_host, config, directory, [])
    elsewhere = [name for nodes in cluster.nodes() for name in nodes]
    run = call_in_child(_check_this_host, cluster.apply(config), directory, elsewhere)

    from agent57_acme.training.cluster.host_checks import check_hosts

    hosts = check_hosts(cluster, run.plan.config, run.spec, directory.checkpoints.exists())
    return run._replace(lines=run.lines + hosts)


def start(
    plan: Plan,
    spec: Spec,
    directory: RunDirectory,
    cluster: Cluster | None,
    signalled: Callable[[], bool],
) -> None:
    from agent57_acme.training.cluster.connection import LocalEnd
    from agent57_acme.training.cluster.ssh import SshHost
    from agent57_acme.training.launchpad.job import Job
    from agent57_acme.training.launchpad.launcher import launch

    with sockets.private_folder() as folder, ending_with_this_process(folder):
        address, interface, hosts = sockets.address_in(folder), "", []
        if cluster:
            address, interface = cluster.replay_address(folder), cluster.interface
            compat.exempt_from_proxy(address)
            here, numbers = LocalEnd(address, folder), range(len(cluster.hosts))
            hosts = [SshHost(cluster, n, plan.config, spec, here, directory) for n in numbers]
        make_batch = deferred_batch_factory(plan.config.env)
        launch(Job(plan, spec, make_batch, directory, address, interface), hosts, signalled)


def _check_this_host(config: Config, directory: RunDirectory, elsewhere: list[str]) -> CheckedRun:
    machine.prepare_process("cpu", machine.available_cores())
    with Watchdog(config) as watchdog:
        make_batch = watched(deferred_batch_factory(config.env), watchdog.call)
        return check_run(make_plan(config, elsewhere), make_batch, directory, estimate_memory)
