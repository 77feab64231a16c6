"""Starts the nodes that belong on this host, and restarts actors and evaluators that fail."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent57_acme.config.schema import RunConfig
from agent57_acme.errors import RunFailure
from agent57_acme.system.children import Backoff
from agent57_acme.training.launchpad.process import Crash, NodeProcess

_REPLACEABLE = ("actor", "evaluator")
_NOTICE_SECONDS = 30.0  # In one call to an environment.


class OutOfRestarts(RunFailure):
    pass


class Supervisor:
    def __init__(
        self,
        nodes: dict[str, Any],
        config: RunConfig,
        title: str,
        logs: Path | None,
        notify: Callable[[str], None],
    ) -> None:
        self._nodes, self._config, self._notify = nodes, config, notify
        self._title, self._logs = title, logs
        self._backoffs = {name: Backoff(longest=60.0) for name in nodes}
        self.running: dict[str, NodeProcess] = {}

    def tick(self, elapsed: float, stopping: bool = False) -> None:
        """Starts what is due. Raises if a node has failed that cannot be started again."""
        # Replay is checked first, since its failure makes other nodes fail.
        for name in self._nodes:
            if name not in self.running:
                if self._backoffs[name].is_over() and not (stopping and _is_replaceable(name)):
                    self._start(name)
                continue
            node = self.running[name]
            if stopping:
                node.heartbeat.announce_stop()
            try:
                node.check(elapsed)
                if _is_replaceable(name) and (stall := node.name_stall(_NOTICE_SECONDS)):
                    self._notify(stall)
            except Crash as crash:
                if not _is_replaceable(name):
                    raise
                self.running.pop(name).child.kill()
                if not stopping:
                    self._plan_restart(node, crash)

    def name_stalls(self, seconds: float) -> list[str]:
        """Returns a line for each node that has been in one call to an environment for so long."""
        return [stall for node in self.running.values() if (stall := node.name_stall(seconds))]

    def kill(self) -> None:
        for node in reversed(self.running.values()):
            node.child.kill()

    def _start(self, name: str) -> None:
        log = self._logs / f"{name}.log" if self._logs else None
        # A stalled replay node stalls all others. It times out first, so that it gets the blame.
        patience = self._config.stall_seconds * (0.9 if name == "replay" else 1)
        self.running[name] = NodeProcess(name, self._nodes[name], self._title, log, patience)

    def _plan_restart(self, node: NodeProcess, crash: Crash) -> None:
        backoff, limit = self._backoffs[node.name], self._config.max_restarts
        delay = backoff.fail(node.heartbeat.stuck_seconds)
        cause, _, detail = str(crash).partition("\n")
        if backoff.failures > limit:
            raise OutOfRestarts(
                f"{cause} It has had its {limit} restarts (run.max_restarts).\n{detail}"
            )
        self._notify(f"{cause} Restart {backoff.failures} of {limit} comes in {delay:g} s.")


def _is_replaceable(name: str) -> bool:
    return name.startswith(_REPLACEABLE)
