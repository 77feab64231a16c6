"""Runs the Launchpad program under supervision.

Stock `local_mp` misses a dead node, exits 0 on Ctrl-C and leaves nodes behind when it is killed.
"""

from collections.abc import Callable, Sequence

from agent57_acme import compat
from agent57_acme.agent.reports import is_actor
from agent57_acme.environments.registry import deferred_batch_factory
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import sockets
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.training.cluster.connection import LocalEnd
from agent57_acme.training.cluster.file import Cluster
from agent57_acme.training.cluster.ssh import SshHost
from agent57_acme.training.ending import announce
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.program import bind, build_program
from agent57_acme.training.launchpad.supervisor import Supervisor
from agent57_acme.training.plan import Plan
from agent57_acme.training.stalls import ticks

_SAVE_SECONDS = 120.0  # A CPU may be in the middle of a long update.
# At the end of a run, warn of any call to an environment that has lasted this long.
_STALL_SECONDS = 4.0


def launch(
    plan: Plan,
    spec: Spec,
    directory: RunDirectory,
    cluster: Cluster | None,
    signalled: Callable[[], bool],
) -> None:
    """Runs until the coordinator ends, and leaves no process. Tells it to stop once `signalled`.

    Raises:
        RunFailure, InputError: if a node fails for good. The learner first gets to save.
    """
    with sockets.private_folder() as folder, ending_with_this_process(folder):
        address, interface, hosts = sockets.address_in(folder), "", []
        if cluster:
            address, interface = cluster.replay_address(folder), cluster.interface
            compat.exempt_from_proxy(address)
            here, numbers = LocalEnd(address, folder), range(len(cluster.hosts))
            hosts = [SshHost(cluster, n, plan.config, spec, here, directory) for n in numbers]
        make_batch = deferred_batch_factory(plan.config.env)
        _run(Job(plan, spec, make_batch, directory, address, interface), hosts, signalled)


def _run(job: Job, hosts: Sequence[SshHost], signalled: Callable[[], bool]) -> None:
    elsewhere = {name for host in hosts for name in host.nodes}
    nodes = bind(build_program(job))
    here = {name: node for name, node in nodes.items() if name not in elsewhere}
    directory = job.directory
    supervisor = Supervisor(
        here, job.plan.config.run, str(directory.path), directory.logs, directory.add_notice
    )
    try:
        _supervise(supervisor, hosts, job.plan, signalled)
        for line in supervisor.name_stalls(_STALL_SECONDS):
            announce(directory, line)
    except Exception:
        if (learner := supervisor.running.get("learner")) and learner.heartbeat.has_begun:
            learner.child.stop(_SAVE_SECONDS)
            learner.child.wait()
        raise
    finally:
        supervisor.kill()
        for host in hosts:
            host.close()


def _supervise(
    supervisor: Supervisor, hosts: Sequence[SshHost], plan: Plan, signalled: Callable[[], bool]
) -> None:
    stopping = False
    for elapsed in ticks():
        supervisor.tick(elapsed, stopping)
        coordinator = supervisor.running["coordinator"].child
        if coordinator.poll() == 0:
            return
        if stopping := signalled():
            coordinator.stop()
        for host in hosts:
            host.tick(elapsed, stopping)
        failures = [h.recent_failure() for h in hosts if any(map(is_actor, h.nodes))]
        if not plan.actors_here and all(failures):
            raise RunFailure(f"No host can keep its actors running. {failures[0]}")
