"""Runs a learner beside the thread that acts, in an order that timing cannot change."""

import collections
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax

from agent57_acme.agent.actor import WeightSource
from agent57_acme.agent.learner import Learner
from agent57_acme.agent.reports import NodeReport
from agent57_acme.algorithm.agent_networks import Weights
from agent57_acme.system.stopwatch import Stopwatch

_Result = TypeVar("_Result")


class LearnerThread:
    """Does updates, and whatever else touches the learner or its replay, in the order asked.

    It needs a thread although JAX is asynchronous: a CPU runs one thread's calls one after another,
    and on a GPU the calling thread launches each of an update's kernels.
    """

    def __init__(
        self,
        learner: Learner,
        backlog: int,
        must_end_soon: Callable[[], bool],
        stopwatch: Stopwatch,
    ) -> None:
        """
        Args:
            learner: use it directly only after `wait`.
            backlog: the jobs that may be unfinished before `submit` waits.
            must_end_soon: whether the run must end soon. Updates not yet begun are then dropped.
            stopwatch: the calling thread's. Its waits are charged to "update".
        """
        self._learner, self._backlog, self._must_end_soon = learner, backlog, must_end_soon
        self._thread, self._closed = ThreadPoolExecutor(1, "learner"), threading.Event()
        self._jobs: collections.deque[Future[Any]] = collections.deque()
        self._owed, self._stopwatch = 0, stopwatch
        self._report: Future[NodeReport] | None = None

    def update(self, count: int) -> None:
        """Asks for updates. Those asked for while the thread is busy are made together."""
        self._owed += count
        if self._owed and (not self._jobs or self._jobs[-1].done()):
            self._submit_updates()

    def submit(self, job: Callable[..., _Result], *arguments: object) -> "Future[_Result]":
        """Runs `job` after all that was asked for before. Raises the error of any earlier job."""
        self._submit_updates()
        return self._queue(job, *arguments)

    def wait(self) -> None:
        self._submit_updates()
        while self._jobs:
            self._result(self._jobs.popleft())

    def weights(self) -> Weights:
        """Returns the weights once every requested update has been made."""
        return self._result(self.submit(self._learner.weights))

    def make_weight_source(self) -> WeightSource:
        """Returns a source that gives the weights as of its previous call, so as not to wait."""
        requested: Future[Weights] | None = None

        def earlier_weights() -> Weights:
            nonlocal requested
            earlier, requested = requested, self.submit(self._learner.weights)
            return self._result(earlier or requested)

        return earlier_weights

    def take_reports(self, wait: bool) -> list[NodeReport]:
        """Returns the learner's finished reports. With `wait`, they cover every update so far."""
        if wait:
            self.wait()
        elif self._report and not self._report.done():
            return []
        earlier, self._report = self._report, None
        reports = [earlier.result()] if earlier else []
        if wait:
            return [*reports, self._learner.take_report()]
        self._report = self.submit(self._learner.take_report)
        return reports

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown(cancel_futures=True)

    def _submit_updates(self) -> None:
        if self._owed:
            count, self._owed = self._owed, 0
            self._queue(self._make_updates, count)

    def _queue(self, job: Callable[..., _Result], *arguments: object) -> "Future[_Result]":
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()
        if len(self._jobs) >= self._backlog:
            self._result(self._jobs.popleft())
        self._jobs.append(self._thread.submit(job, *arguments))
        return self._jobs[-1]

    def _result(self, job: "Future[_Result]") -> _Result:
        result: _Result = jax.block_until_ready(job.result())
        self._stopwatch.lap("update")
        return result

    def _make_updates(self, count: int) -> None:
        while count and not self._closed.is_set() and not self._must_end_soon():
            count -= self._learner.learn(most=count)
