"""What the coordinator and the other nodes say to each other."""

import dataclasses
import enum
import json
import queue
import threading
import time

import launchpad as lp
import reverb

from agent57_acme.agent.protocols import Episode, Report
from agent57_acme.distributed.channels import Broadcast, Mailbox
from agent57_acme.replay.background import Background
from agent57_acme.runs.checkpoints import Progress

ORDERS_TABLE, REPORTS_TABLE = "orders", "reports"
POLL_SECONDS = 0.25
_GRACE_SECONDS = 5.0


class Phase(enum.IntEnum):
    TRAIN = 0
    STOP = 1  # Actors send their final counts.
    SAVE = 2  # The learner saves with those counts.
    DONE = 3


@dataclasses.dataclass
class Orders:
    phase: Phase
    resumed_at: int  # Environment steps before this invocation.
    progress: Progress


class CoordinatorLink:
    def __init__(self, client: reverb.Client) -> None:
        self._orders, self._reports = (
            Broadcast(client, ORDERS_TABLE),
            Mailbox(client, REPORTS_TABLE),
        )

    def send(self, orders: Orders) -> None:
        self._orders.send(json.dumps(dataclasses.asdict(orders)).encode())

    def take_reports(self) -> list[Report]:
        reports = [Report(**json.loads(message)) for message in self._reports.take()]
        for report in reports:
            report.episodes = [Episode(*episode) for episode in report.episodes]
        return reports


class NodeLink:
    """A node's end, served by a thread so that the node can still stop if Reverb has died."""

    orders: Orders

    def __init__(self, client: reverb.Client) -> None:
        """Waits for the first orders."""
        self._orders, self._reports = (
            Broadcast(client, ORDERS_TABLE),
            Mailbox(client, REPORTS_TABLE),
        )
        self._signalled: threading.Event = lp.stop_event()
        self._outgoing: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self._heard = threading.Event()
        self._thread = Background("link", self._serve)
        while not self._heard.wait(POLL_SECONDS):
            self._thread.check()

    def stopping(self) -> bool:
        self._thread.check()
        return self.orders.phase > Phase.TRAIN or self._signalled.is_set()

    def report(self, report: Report) -> None:
        self._outgoing.put(report)

    def finish(self, report: Report) -> None:
        """Sends the node's last report. Only a signal limits how long that may take."""
        self.fail_if_signalled_alone()
        self.report(dataclasses.replace(report, final=True))
        while not self._thread.join(_GRACE_SECONDS) and not self._signalled.is_set():
            pass
        self._thread.check()

    def fail_if_signalled_alone(self) -> None:
        """A node that leaves while the run goes on has failed it, however politely it was asked."""
        if self._signalled.is_set():
            self.wait_for(Phase.STOP, _GRACE_SECONDS)
            if self.orders.phase == Phase.TRAIN:
                raise RuntimeError("This node got SIGTERM while the rest of the run went on.")

    def wait_for(self, phase: Phase, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.orders.phase < phase and time.monotonic() < deadline:
            time.sleep(0.02)

    def _serve(self) -> None:
        while True:
            if message := self._orders.poll():
                fields = json.loads(message)
                progress = Progress(**fields["progress"])
                self.orders = Orders(Phase(fields["phase"]), fields["resumed_at"], progress)
                self._heard.set()
            try:
                report = self._outgoing.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            self._reports.send(json.dumps(vars(report)).encode())
            if report.final:
                return
