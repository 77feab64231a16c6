"""Asks each other host, before anything starts, whether it can take part."""

import functools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from agent57_acme.algorithm.spec import Spec
from agent57_acme.cluster.file import Cluster, Host
from agent57_acme.cluster.ssh import START_SECONDS, ssh_command
from agent57_acme.cluster.wire import Message, make_request
from agent57_acme.config import Config
from agent57_acme.errors import InputError

_SSH_FAILED = 255


def check_hosts(cluster: Cluster, config: Config, spec: Spec, resuming: bool) -> list[str]:
    """Returns start-up lines. Raises if a host is unfit, or a new run cannot reach one."""
    request = make_request(config, spec) | {"nodes": [], "address": ""}
    check = functools.partial(_check_host, cluster, request, resuming)
    with ThreadPoolExecutor(32) as pool:  # Its threads have ended before any node is forked.
        lines = list(pool.map(check, cluster.hosts))
    if cluster.interface:
        lines.append(f"Reverb is open, with no authentication, to all on {cluster.interface}.")
    return lines


def _check_host(cluster: Cluster, request: Message, resuming: bool, host: Host) -> str:
    try:
        answer = subprocess.run(
            ssh_command(cluster, host),
            input=json.dumps(request) + "\n",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Cannot run ssh for host '{host.name}': {error}") from error
    messages = [json.loads(x) for x in answer.stdout.splitlines() if x.startswith('{"')]
    detail = " ".join(answer.stderr.splitlines()[-2:])
    if answer.returncode == _SSH_FAILED and resuming:
        return f"Warning: cannot reach {host.name} ({detail}). It will join when it is back."
    if answer.returncode == _SSH_FAILED:
        raise InputError(f"Cannot reach host '{host.name}' over SSH: {detail}")
    if not messages:
        raise InputError(
            f"Host '{host.name}' cannot run agent57_acme with {host.python}: {detail} Install "
            "this version there, and give its `python` in the cluster file."
        )
    if refusal := messages[-1].get("refused"):
        raise InputError(f"Host '{host.name}' is refused: {refusal}")
    return (
        f"{host.name}: {host.actors} actors and {host.evaluators} evaluators on "
        f"{messages[-1]['cores']} cores."
    )
