"""Checks a run, claims its directory and starts it under its launch type."""

import contextlib
import os
import signal
from collections.abc import Callable

from agent57_acme import compat, machine
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.spec import Spec
from agent57_acme.children import call_in_child
from agent57_acme.cluster.file import Cluster
from agent57_acme.config import Config
from agent57_acme.environments.registry import batch_factory, deferred_batch_factory
from agent57_acme.errors import RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.display import say
from agent57_acme.runs.plan import Plan
from agent57_acme.runs.start_up import check_run
from agent57_acme.signals import noting_signals
from agent57_acme.single import SingleProcessRun

Signalled = Callable[[], bool]
_Checked = tuple[Plan, Spec, list[str]]


def train(config: Config, run_dir: str | os.PathLike[str], cluster: Cluster | None = None) -> int:
    """Trains in a process that has not used JAX yet. Returns the signal that stopped it, or 0."""
    config = cluster.apply(config) if cluster else config
    directory = RunDirectory(run_dir)
    directory.check(config)
    done = directory.checkpoints.load_progress().env_steps
    if 0 < config.run.steps <= done and directory.read_summary().get("status") == "finished":
        say(f"{directory.path} has finished at {done:,} steps. Raise --steps to continue it.")
        return 0

    check, launch = _LAUNCH_TYPES[config.run.launch]
    plan, spec, lines = check(config, directory, cluster)
    with noting_signals() as signals:
        spec = directory.claim(plan.config, spec)
        say("\n".join(lines))
        try:
            launch(plan, spec, directory, cluster, lambda: bool(signals))
        except Exception as error:
            with contextlib.suppress(RunFailure):  # The disk may be full.
                directory.update_summary(status="failed", error=str(error))
            raise
    if directory.read_summary()["stopped_by"] != "signal":
        return 0
    return signals[0] if signals else signal.SIGTERM  # Else it went straight to the coordinator.


def _check_here(config: Config, directory: RunDirectory, cluster: Cluster | None) -> _Checked:
    device = config.learner.device if config.run.launch == "single" else "cpu"
    machine.prepare_process(device, machine.available_cores())
    elsewhere = [name for nodes in cluster.nodes() for name in nodes] if cluster else []
    return check_run(config, batch_factory(config.env), directory, elsewhere)


def _check_processes(config: Config, directory: RunDirectory, cluster: Cluster | None) -> _Checked:
    compat.require_stack()
    plan, spec, lines = call_in_child(_check_here, config, directory, cluster)
    if cluster:
        from agent57_acme.cluster.ssh import check_hosts

        lines += check_hosts(cluster, plan.config, spec, directory.checkpoints.exists())
    return plan, spec, lines


def _launch_single(
    plan: Plan, spec: Spec, directory: RunDirectory, cluster: Cluster | None, signalled: Signalled
) -> None:
    networks, make_batch = Networks(spec, plan.config), batch_factory(plan.config.env)
    SingleProcessRun(plan, networks, make_batch, directory).run(signalled)


def _launch_processes(
    plan: Plan, spec: Spec, directory: RunDirectory, cluster: Cluster | None, signalled: Signalled
) -> None:
    import portpicker

    from agent57_acme.cluster.ssh import SshHost
    from agent57_acme.distributed.job import Job
    from agent57_acme.distributed.launcher import launch

    host = cluster.replay_host() if cluster else "localhost"
    compat.exempt_from_proxy(host)
    address = f"{host}:{portpicker.pick_unused_port()}"
    interface, hosts = "", []
    if cluster:
        interface, numbers = cluster.interface, range(len(cluster.hosts))
        hosts = [SshHost(cluster, n, plan.config, spec, address, directory) for n in numbers]
    job = Job(plan, spec, deferred_batch_factory(plan.config.env), directory, interface or "lo")
    launch(job, address, hosts, signalled)


_LAUNCH_TYPES = {
    "local_mp": (_check_processes, _launch_processes),
    "single": (_check_here, _launch_single),
}
