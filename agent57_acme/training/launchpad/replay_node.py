"""The replay node, whose Reverb server also carries every message between nodes."""

import math
import tempfile
from pathlib import Path

import launchpad as lp
import reverb

from agent57_acme.replay.reverb_files import adapt_checkpoint
from agent57_acme.replay.reverb_server import PrivateServer
from agent57_acme.system import machine
from agent57_acme.training.launchpad.channels import Broadcast, Mailbox
from agent57_acme.training.launchpad.heartbeat import beat
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.link import (
    BANDITS_TABLE,
    ORDERS_TABLE,
    REPORTS_TABLE,
    NodeLink,
    Phase,
)
from agent57_acme.training.launchpad.weights import WEIGHTS_TABLE


class _FixedAddress(lp.Address):
    """Ignores the TCP port that `lp.launch` assigns."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._fixed = address

    def resolve(self) -> str:
        return self._fixed


class ReplayNode(lp.ReverbNode):
    """Serves in private, restores saved replay, and outlasts a stop signal until all is saved."""

    def __init__(self, job: Job) -> None:
        super().__init__(self._make_tables)
        self._job, self._address = job, _FixedAddress(job.replay_address)
        self._server: PrivateServer | None = None

    def run(self) -> None:
        directory = self._job.directory
        if directory.checkpoints.exists():
            directory.add_notice(
                directory.saved_replay(self._job.plan.config).restore(self._restore)
            )
        server = self._server or self._serve(None)
        client = server.make_client()
        while not lp.wait_for_stop(1.0):
            client.server_info()
            # Memory freed by one of gRPC's threads is not reused by the others.
            machine.release_freed_memory()
            beat()
        link = NodeLink(client, "replay")
        link.fail_if_signalled_alone()
        # The wait needs no limit, since every launcher kills its nodes in the end.
        link.wait_for(Phase.DONE, math.inf)
        server.stop()

    def _restore(self, folder: Path) -> int:
        with tempfile.TemporaryDirectory() as adapted:
            count = adapt_checkpoint(folder, self._make_tables(), Path(adapted))
            try:
                self._server = self._serve(Path(adapted))
            except RuntimeError as error:
                raise ValueError(str(error)) from error
        return count

    def _serve(self, restore_from: Path | None) -> PrivateServer:
        job, tables = self._job, self._make_tables()
        scratch = job.directory.saved_replay(job.plan.config).scratch
        return PrivateServer(tables, job.replay_address, job.interface, scratch, restore_from)

    def _make_tables(self) -> list[reverb.Table]:
        return [
            *self._job.load_builder().make_replay_tables(self._job.spec),
            *map(Broadcast.table, (WEIGHTS_TABLE, ORDERS_TABLE, BANDITS_TABLE)),
            Mailbox.table(REPORTS_TABLE),
        ]
