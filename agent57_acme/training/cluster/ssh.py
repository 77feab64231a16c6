"""The launching host's end: a connection over SSH to each other host."""

import math
import re
import time

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.files import writing
from agent57_acme.system.children import Backoff
from agent57_acme.training.cluster.connection import START_SECONDS, Connection, LocalEnd
from agent57_acme.training.cluster.file import Cluster, Host
from agent57_acme.training.cluster.json_pipe import SILENCE_SECONDS, Message, make_request


class SshHost:
    """Runs `nodes` on a host, and connects again, for ever, whenever that is lost."""

    def __init__(
        self,
        cluster: Cluster,
        number: int,
        config: Config,
        spec: Spec,
        here: LocalEnd,
        directory: RunDirectory,
    ) -> None:
        self._cluster, self._host = cluster, cluster.hosts[number]
        self.nodes = cluster.nodes()[number]
        self._request = make_request(config, spec) | {"nodes": self.nodes}
        self._here, self._notify = here, directory.add_notice
        self._log = directory.logs / _log_name(self._host)
        self._backoff = Backoff(longest=10.0)
        self._connection: Connection | None = None
        self._joined, self._complaint = False, ""
        self._recent_seconds = config.run.stall_seconds
        self._failure, self._failed_at = "", -math.inf

    def recent_failure(self) -> str | None:
        """Says why the host has lately given up on one of its nodes, if it has."""
        return self._failure if time.monotonic() - self._failed_at < self._recent_seconds else None

    def tick(self, elapsed: float, stopping: bool) -> None:
        if not self._connection:
            if self._backoff.is_over() and not stopping:
                self._connect()
            return
        refusal, pipe = "", self._connection.pipe
        for message in self._connection.exchange(elapsed):
            refusal = self._receive(message) or refusal
        patience = SILENCE_SECONDS if self._joined else START_SECONDS
        if pipe.closed or pipe.silence > patience:
            self.close()
            self._backoff.fail()
            complaint = f"is refused: {refusal}" if refusal else f"is lost; see {self._log}."
            if complaint != self._complaint and not stopping:
                self._notify(f"Host {self._host.name} {complaint} The run goes on without it.")
            self._joined, self._complaint = False, complaint

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> None:
        with writing(self._log), self._log.open("ab") as log:
            self._connection = Connection(self._cluster, self._host, self._request, self._here, log)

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


def _log_name(host: Host) -> str:
    return "host_" + re.sub(r"[^\w.-]", "_", host.name) + ".log"
