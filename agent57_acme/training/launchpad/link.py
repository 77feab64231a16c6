"""What the coordinator and the other nodes say to each other."""

import dataclasses
import enum
import json
import queue
import threading
import time

import launchpad as lp
import pydantic
import reverb
import safetensors.numpy

from agent57_acme.agent.builder import StartingPoint
from agent57_acme.agent.reports import Episode, NodeReport
from agent57_acme.runs.arrays import name_arrays
from agent57_acme.runs.checkpoints import Bandits, Progress
from agent57_acme.system.threads import BackgroundThread
from agent57_acme.training.launchpad.channels import Broadcast, Mailbox
from agent57_acme.training.launchpad.heartbeat import beat, run_was_signalled

ORDERS_TABLE, BANDITS_TABLE, REPORTS_TABLE = "orders", "bandits", "reports"
POLL_SECONDS = 0.25
_GRACE_SECONDS = 5.0


class Phase(enum.IntEnum):
    TRAIN = 0
    STOP = 1  # Actors and evaluators send their final counts and bandits.
    SAVE = 2  # The learner saves with those.
    DONE = 3


@dataclasses.dataclass
class Orders:
    phase: Phase
    progress: Progress
    best_return: float
    taken: list[int]  # The steps of each actor in this invocation.
    allowed: list[float]


_ORDERS = pydantic.TypeAdapter(Orders)


class CoordinatorLink:
    def __init__(self, client: reverb.Client) -> None:
        self._orders = Broadcast(client, ORDERS_TABLE)
        self._bandits = Broadcast(client, BANDITS_TABLE)
        self._reports = Mailbox(client, REPORTS_TABLE)

    def send(self, orders: Orders) -> None:
        self._orders.send(json.dumps(dataclasses.asdict(orders)).encode())

    def send_bandits(self, bandits: Bandits) -> None:
        self._bandits.send(json.dumps(bandits).encode())

    def take_reports(self) -> list[NodeReport]:
        return list(map(_decode_report, self._reports.take()))


class NodeLink:
    """A node's end, served by a thread so that the node can still stop if Reverb has died."""

    orders: Orders
    _newest_bandits: bytes

    def __init__(self, client: reverb.Client, name: str, follow_bandits: bool = False) -> None:
        """Waits for the first orders."""
        self._name, self._follow_bandits = name, follow_bandits
        self._orders = Broadcast(client, ORDERS_TABLE)
        self._bandits = Broadcast(client, BANDITS_TABLE)
        self._reports = Mailbox(client, REPORTS_TABLE)
        self._signalled: threading.Event = lp.stop_event()
        self._outgoing: queue.SimpleQueue[NodeReport] = queue.SimpleQueue()
        self._heard = threading.Event()
        self._thread = BackgroundThread("link", self._serve)
        while not self._heard.wait(POLL_SECONDS):
            self._thread.check()

    def bandits(self) -> Bandits:
        """Returns every node's: as of this node's start, or the latest if it follows them."""
        return json.loads(self._newest_bandits)

    def starting_point(self) -> StartingPoint:
        progress = self.orders.progress
        return StartingPoint(progress.env_steps, progress.carried, self.bandits())

    def stopping(self) -> bool:
        self._thread.check()
        return self.orders.phase > Phase.TRAIN or self._signalled.is_set()

    def run_is_stopping(self) -> bool:
        """Whether the whole run is stopping normally. A signal shows that before the orders do."""
        return self.orders.phase > Phase.TRAIN or run_was_signalled()

    def report(self, report: NodeReport) -> None:
        self._outgoing.put(dataclasses.replace(report, node=self._name))

    def finish(self, report: NodeReport) -> None:
        """Sends the node's last report. Only a signal limits how long that may take."""
        self.fail_if_signalled_alone()
        self.report(dataclasses.replace(report, final=True))
        while not self._thread.join(_GRACE_SECONDS) and not self._signalled.is_set():
            pass
        self._thread.check()

    def fail_if_signalled_alone(self) -> None:
        """Raises if only this node got SIGTERM, so that the supervisor treats it as a failure."""
        if self._signalled.is_set():
            self.wait_for(Phase.STOP, _GRACE_SECONDS)
            if not self.run_is_stopping():
                raise RuntimeError("This node got SIGTERM while the rest of the run went on.")

    def wait_for(self, phase: Phase, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.orders.phase < phase and time.monotonic() < deadline:
            beat()
            time.sleep(0.02)

    def _serve(self) -> None:
        while True:
            if message := self._orders.poll():  # The bandits that go with orders are sent first.
                if self._follow_bandits or not self._heard.is_set():
                    self._newest_bandits = self._bandits.poll() or self._newest_bandits
                self.orders = _ORDERS.validate_python(json.loads(message))
                self._heard.set()
            try:
                report = self._outgoing.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            self._reports.send(_encode_report(report))
            if report.final:
                return


def _encode_report(report: NodeReport) -> bytes:
    """A line of JSON, then any weights as safetensors."""
    weights = b"" if report.weights is None else safetensors.numpy.save(name_arrays(report.weights))
    return json.dumps(vars(report) | {"weights": None}).encode() + b"\n" + weights


def _decode_report(message: bytes) -> NodeReport:
    line, _, weights = message.partition(b"\n")
    report = NodeReport(**json.loads(line))
    report.episodes = [Episode(*episode) for episode in report.episodes]
    report.weights = safetensors.numpy.load(weights) if weights else None
    return report
