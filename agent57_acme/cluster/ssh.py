"""The launching host's end: checks each other host, then keeps a connection to it."""

import contextlib
import functools
import json
import math
import os
import secrets
import shlex
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agent57_acme.algorithm.spec import Spec
from agent57_acme.children import die_with
from agent57_acme.cluster.file import Cluster, Host, log_name
from agent57_acme.cluster.wire import SILENCE_SECONDS, Message, Wire, identity
from agent57_acme.config import Config
from agent57_acme.config.rendering import to_toml
from agent57_acme.distributed.supervisor import Backoff
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.spec_file import spec_to_json

_START_SECONDS = 300.0  # Imports from a cold network disk.
_SSH_FAILED = 255
# ssh takes the first value that it is given, so the user's options go before these.
_SSH_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ExitOnForwardFailure=yes",
    "ControlPath=none",
)


def check_hosts(cluster: Cluster, config: Config, spec: Spec, resuming: bool) -> list[str]:
    """Returns start-up lines. Raises if a host is unfit, or a new run cannot reach one."""
    request = _request(config, spec) | {"nodes": [], "address": ""}

    def check(host: Host) -> str:
        try:
            answer = subprocess.run(
                _command(cluster, host),
                input=json.dumps(request) + "\n",
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_START_SECONDS,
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

    with ThreadPoolExecutor(32) as pool:  # Its threads have ended before any node is forked.
        lines = list(pool.map(check, cluster.hosts))
    if cluster.interface:
        lines.append(f"Reverb is open, with no authentication, to all on {cluster.interface}.")
    return lines


class SshHost:
    """Runs `nodes` on a host, and connects again, for ever, whenever that is lost."""

    def __init__(
        self,
        cluster: Cluster,
        number: int,
        config: Config,
        spec: Spec,
        replay_address: str,
        directory: RunDirectory,
    ) -> None:
        self._cluster, self._host = cluster, cluster.hosts[number]
        self.nodes = cluster.nodes()[number]
        self._request = _request(config, spec) | {"nodes": self.nodes}
        self._replay_address, self._notify = replay_address, directory.add_notice
        self._log = directory.logs / log_name(self._host)
        self._backoff = Backoff(longest=10.0)
        self._ssh: subprocess.Popen[bytes] | None = None
        self._joined, self._complaint = False, ""
        self._memory_seconds = config.run.stall_seconds
        self._failure, self._failed_at = "", -math.inf

    def recent_failure(self) -> str | None:
        return self._failure if time.monotonic() - self._failed_at < self._memory_seconds else None

    def tick(self, elapsed: float, stopping: bool) -> None:
        if not self._ssh:
            if self._backoff.is_over() and not stopping:
                self._connect()
            return
        refusal = ""
        for message in self._wire.exchange(elapsed):
            refusal = self._receive(message) or refusal
        patience = SILENCE_SECONDS if self._joined else _START_SECONDS
        if self._wire.closed or self._wire.silence > patience:
            self.close()
            self._backoff.fail()
            complaint = f"is refused: {refusal}" if refusal else f"is lost; see {self._log}."
            if complaint != self._complaint and not stopping:
                self._notify(f"Host {self._host.name} {complaint} The run goes on without it.")
            self._joined, self._complaint = False, complaint

    def close(self) -> None:
        if self._ssh:
            self._ssh.kill()
            with contextlib.suppress(OSError), self._ssh:  # Closes the pipes, and waits.
                self._ssh = None

    def _connect(self) -> None:
        address, tunnel = self._replay_address, []
        if not self._cluster.interface:  # Only its owner can open a socket that sshd makes.
            path = f"/tmp/agent57-{secrets.token_hex(8)}.sock"
            address, tunnel = f"unix:{path}", ["-R", f"{path}:{self._replay_address}"]
        with self._log.open("ab") as log:
            ssh: Any = subprocess.Popen(
                _command(self._cluster, self._host, tunnel),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                preexec_fn=functools.partial(_leave_with, os.getpid()),
            )
        self._ssh, self._wire = ssh, Wire(ssh.stdout.fileno(), ssh.stdin.fileno())
        self._wire.send(**self._request, address=address)

    def _receive(self, message: Message) -> str | None:
        name = self._host.name
        if "cores" in message:
            self._notify(f"Host {name} has {'rejoined' if self._complaint else 'joined'}.")
            self._joined, self._complaint = True, ""
        if "notice" in message:
            self._notify(f"On {name}: {message['notice']}")
        if "gave_up" in message:
            self._failure, self._failed_at = f"On {name}: {message['notice']}", time.monotonic()
        if "failure" in message:
            kind = InputError if message["bad_input"] else RunFailure
            raise kind(f"On {name}: {message['failure']}")
        return message.get("refused")


def _request(config: Config, spec: Spec) -> Message:
    return {"identity": identity(), "config": to_toml(config), "spec": spec_to_json(spec)}


def _command(cluster: Cluster, host: Host, tunnel: Sequence[str] = ()) -> list[str]:
    enter = f"cd {_path(host.directory)} &&" if host.directory else f"cd {_path(os.getcwd())} 2>&-;"
    remote = f"{enter} exec {_path(host.python)} -m agent57_acme.cluster.host"
    options = [*host.ssh_options, *cluster.ssh_options, *(f"-o{o}" for o in _SSH_OPTIONS)]
    return ["ssh", "-T", *options, *tunnel, "--", host.name, shlex.join(["sh", "-c", remote])]


def _path(path: str) -> str:
    """Quotes for a shell, which may still expand a leading tilde."""
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def _leave_with(launcher: int) -> None:
    os.setpgrp()  # Ctrl-C must not cut the tunnel before actors have sent their last counts.
    die_with(launcher)
