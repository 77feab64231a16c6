"""When a run reports and saves, under every launch type."""

import time
from collections.abc import Callable

from agent57_acme.config.schema import RunConfig

_REPORT_SECONDS = 1.0


def report_seconds(config: RunConfig) -> float:
    """Returns the time between the reports of a learner or an actor."""
    return min(_REPORT_SECONDS, config.log_seconds)


class Schedule:
    """Calls `report` and `save` when they are due.

    A report comes before every save, since it counts the steps and raises if the loss is not
    finite. The interval starts when a save ends, so training goes on however slow the disk is.
    """

    def __init__(
        self, config: RunConfig, report: Callable[[], None], save: Callable[[], None]
    ) -> None:
        self._config, self._report, self._save = config, report, save
        self._reported = self._saved = time.monotonic()

    def run_due(self, report_now: bool = False) -> None:
        now = time.monotonic()
        save_now = now - self._saved >= self._config.checkpoint_seconds
        if report_now or save_now or now - self._reported >= report_seconds(self._config):
            self._report()
            self._reported = now
        if save_now:
            self._save()
            self._saved = time.monotonic()
