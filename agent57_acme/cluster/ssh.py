"""The launching host's end: a connection over SSH to each other host."""

import contextlib
import functools
import math
import os
import re
import secrets
import shlex
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from agent57_acme.algorithm.spec import Spec
from agent57_acme.children import die_with
from agent57_acme.cluster.file import Cluster, Host
from agent57_acme.cluster.wire import SILENCE_SECONDS, Message, Wire, make_request
from agent57_acme.config import Config
from agent57_acme.distributed.supervisor import Backoff
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import RunDirectory

START_SECONDS = 300.0  # Imports from a cold network disk.
# ssh takes the first value that it is given, so the user's options go before these.
_SSH_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ExitOnForwardFailure=yes",
    "ControlPath=none",
)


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
        self._request = make_request(config, spec) | {"nodes": self.nodes}
        self._replay_address, self._notify = replay_address, directory.add_notice
        self._log = directory.logs / _log_name(self._host)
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
        patience = SILENCE_SECONDS if self._joined else START_SECONDS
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
                ssh_command(self._cluster, self._host, tunnel),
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


def ssh_command(cluster: Cluster, host: Host, tunnel: Sequence[str] = ()) -> list[str]:
    enter = f"cd {_path(host.directory)} &&" if host.directory else f"cd {_path(os.getcwd())} 2>&-;"
    remote = f"{enter} exec {_path(host.python)} -m agent57_acme.cluster.host"
    options = [*host.ssh_options, *cluster.ssh_options, *(f"-o{o}" for o in _SSH_OPTIONS)]
    return ["ssh", "-T", *options, *tunnel, "--", host.name, shlex.join(["sh", "-c", remote])]


def _log_name(host: Host) -> str:
    return "host_" + re.sub(r"[^\w.-]", "_", host.name) + ".log"


def _path(path: str) -> str:
    """Quotes for a shell, which may still expand a leading tilde."""
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def _leave_with(launcher: int) -> None:
    os.setpgrp()  # Ctrl-C must not cut the tunnel before actors have sent their last counts.
    die_with(launcher)
