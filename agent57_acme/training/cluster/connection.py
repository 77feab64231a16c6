"""One SSH connection to another host, with the tunnel through which it reaches replay."""

import contextlib
import os
import secrets
import shlex
import subprocess
from pathlib import Path
from typing import IO, NamedTuple

from agent57_acme.system.children import Child
from agent57_acme.system.sockets import UNIX
from agent57_acme.training.cluster.file import Cluster, Host
from agent57_acme.training.cluster.json_pipe import JsonPipe, Message

START_SECONDS = 300.0  # Importing from a network disk can be this slow.
_FORWARD_SECONDS = 10.0
# ssh takes the first value that it is given. These go first, since a run needs them.
_REQUIRED_OPTIONS = (
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardX11=no",
    "ControlMaster=yes",
    "ControlPersist=no",
)
_DEFAULT_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)


class LocalEnd(NamedTuple):
    replay_address: str
    folder: str  # A private one, for ssh's control sockets.


class Connection:
    """Starts `cluster.host` on a host, sends it a request, and tells it how to reach replay.

    The tunnel is added to the live connection. By then the host has made a private folder for its
    end, and `ClearAllForwardings` has dropped any forwardings in the user's own SSH settings.
    """

    def __init__(
        self, cluster: Cluster, host: Host, request: Message, here: LocalEnd, log: IO[bytes]
    ) -> None:
        self._replay_address = here.replay_address
        self._control = Path(here.folder, secrets.token_hex(4))
        command, pipe = _ssh_command(cluster, host, self._control), subprocess.PIPE
        # Its own process group keeps Ctrl-C from cutting the tunnel before actors have reported.
        self.ssh = Child.run(command, os.setpgrp, stdin=pipe, stdout=pipe, stderr=log)
        self.pipe = JsonPipe(self.ssh.process.stdout.fileno(), self.ssh.process.stdin.fileno())
        self.pipe.send(**request)

    def exchange(self, elapsed: float) -> list[Message]:
        """Returns what the host has said. A tunnel that cannot be opened reads as a refusal."""
        messages = self.pipe.exchange(elapsed)
        for address in [message["tunnel_end"] for message in messages if "tunnel_end" in message]:
            if not self._replay_address.startswith(UNIX):
                self.pipe.send(address=self._replay_address)
            elif problem := self._open_tunnel(address):
                messages.append({"refused": problem})
                self.pipe.closed = True
            else:
                self.pipe.send(address=address)
        return messages

    def close(self) -> None:
        self.ssh.kill()
        with contextlib.suppress(OSError), self.ssh.process:  # Closes the pipes.
            self._control.unlink(missing_ok=True)

    def _open_tunnel(self, remote_address: str) -> str | None:
        """Returns the problem, if there is one."""
        ends = ":".join(end.removeprefix(UNIX) for end in (remote_address, self._replay_address))
        command = ["ssh", "-F", "none", "-S", str(self._control), "-O", "forward", "-R", ends, "_"]
        try:
            answer = subprocess.run(command, capture_output=True, timeout=_FORWARD_SECONDS)
        except subprocess.TimeoutExpired:
            return f"it did not open an SSH tunnel within {_FORWARD_SECONDS:g} s."
        if not answer.returncode:
            return None
        return (
            "its SSH server does not forward Unix sockets. Allow AllowStreamLocalForwarding and "
            "AllowTcpForwarding there, or give an `interface` in the cluster file."
        )


def _ssh_command(cluster: Cluster, host: Host, control: Path) -> list[str]:
    enter = f"cd {_path(host.directory)} &&" if host.directory else f"cd {_path(os.getcwd())} 2>&-;"
    remote = f"{enter} exec {_path(host.python)} -m agent57_acme.training.cluster.host"
    options = [
        *(f"-o{option}" for option in _REQUIRED_OPTIONS),
        *host.ssh_options,
        *cluster.ssh_options,
        *(f"-o{option}" for option in _DEFAULT_OPTIONS),
    ]
    command = shlex.join(["sh", "-c", remote])
    return ["ssh", *options, "-T", "-S", str(control), "--", host.name, command]


def _path(path: str) -> str:
    """Quotes for a shell, which may still expand a leading tilde."""
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
