"""Asks each other host, before anything starts, whether it can take part."""

import contextlib
import tempfile
import time

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError
from agent57_acme.system import sockets
from agent57_acme.training.cluster.connection import START_SECONDS, Connection, LocalEnd
from agent57_acme.training.cluster.file import Cluster, Host
from agent57_acme.training.cluster.json_pipe import Message, make_request

_SSH_FAILED = 255
_HOSTS_AT_ONCE = 32
_POLL_SECONDS = 0.05


def check_hosts(cluster: Cluster, config: Config, spec: Spec, resuming: bool) -> list[str]:
    """Returns start-up lines. Raises if a host is unfit, or a new run cannot reach one."""
    request: Message = make_request(config, spec) | {"nodes": []}
    lines = []
    with sockets.private_folder() as folder:
        here = LocalEnd(cluster.replay_address(folder), folder)
        with sockets.listen(here.replay_address, cluster.interface):  # It stands in for replay.
            for first in range(0, len(cluster.hosts), _HOSTS_AT_ONCE):
                with contextlib.ExitStack() as cleanup:
                    hosts = cluster.hosts[first : first + _HOSTS_AT_ONCE]
                    checks = [_Check(cluster, host, request, here, cleanup) for host in hosts]
                    while not all([check.has_ended() for check in checks]):  # noqa: C419 (ask all)
                        time.sleep(_POLL_SECONDS)
                    lines += [check.verdict(resuming) for check in checks]
    if cluster.interface:
        lines.append(f"Reverb is open, with no authentication, to all on {cluster.interface}.")
    return lines


class _Check:
    def __init__(
        self,
        cluster: Cluster,
        host: Host,
        request: Message,
        here: LocalEnd,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._host, self._log = host, cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            self._connection = Connection(cluster, host, request, here, self._log)
        except OSError as error:
            raise InputError(f"Cannot run ssh for host '{host.name}': {error}") from error
        cleanup.callback(self._connection.close)
        self._answer: Message = {}

    def has_ended(self) -> bool:
        connection = self._connection
        exited = connection.ssh.poll() is not None
        for message in connection.exchange(_POLL_SECONDS):
            self._answer |= message
        if connection.pipe.silence > START_SECONDS:
            self._answer["refused"] = f"it did not answer within {START_SECONDS:g} s."
        return exited or "refused" in self._answer or "cores" in self._answer

    def verdict(self, resuming: bool) -> str:
        host = self._host
        if refusal := self._answer.get("refused"):
            raise InputError(f"Host '{host.name}' is refused: {refusal}")
        if cores := self._answer.get("cores"):
            players = f"{host.actors} actors and {host.evaluators} evaluators"
            return f"{host.name}: {players} on {cores} cores."
        self._log.seek(0)
        detail = " ".join(self._log.read().decode(errors="replace").splitlines()[-2:])
        if self._connection.ssh.poll() != _SSH_FAILED:
            raise InputError(
                f"Host '{host.name}' cannot run agent57_acme with {host.python}: {detail} Install "
                "this version there, and give its `python` in the cluster file."
            )
        if not resuming:
            raise InputError(f"Cannot reach host '{host.name}' over SSH: {detail}")
        return f"Warning: cannot reach {host.name} ({detail}). It will join when it is back."
