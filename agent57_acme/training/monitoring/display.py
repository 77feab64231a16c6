"""What the terminal shows of a run: a live view, or plain lines where there is no terminal."""

import contextlib
import datetime
import sys
import time
from typing import Any, NamedTuple

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from agent57_acme.system.terminal import say

_REDRAW_SECONDS = 1.0
_LABELS = {
    "extrinsic_error": "TD error",
    "mixed_error": "TD error",
    "episode_return": "return",
    "evaluation": "evaluation",
}


class Status(NamedTuple):
    figures: dict[str, Any]  # The latest value of each metric, and the evaluation's mean.
    fraction: float | None  # Of the budget, if there is one.
    seconds_left: float | None
    starting: bool


class PlainDisplay:
    def log(self, status: Status) -> None:
        figures = status.figures
        minutes, seconds = divmod(int(figures["seconds"]), 60)
        parts = [
            f"{minutes:3d}:{seconds:02d}",
            f"{figures['env_steps']:>11,} steps",
            f"{figures['steps_per_second']:>6,.0f}/s",
            f"{figures['learner_updates']:>8,} updates",
            *(f"{label} {text}" for label, text in _details(status).items()),
        ]
        say("  ".join(parts) + ("  (starting and compiling)" if status.starting else ""))

    def refresh(self, status: Status) -> None:
        pass

    def close(self) -> None:
        pass


class LiveDisplay(PlainDisplay):
    """Redraws in place. Whatever is printed meanwhile appears above it."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, redirect_stderr=False)
        self._drawn = 0.0
        with contextlib.suppress(OSError):
            self._live.start()
            console.show_cursor()  # A kill would leave the cursor hidden.

    def log(self, status: Status) -> None:
        self._drawn = time.monotonic()
        with contextlib.suppress(OSError):
            self._live.update(_view(status), refresh=True)

    def refresh(self, status: Status) -> None:
        if time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self.log(status)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._live.stop()


def make_display() -> PlainDisplay:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    live = sys.stdout.isatty() and not console.is_dumb_terminal
    return LiveDisplay(console) if live else PlainDisplay()


def _details(status: Status) -> dict[str, str]:
    figures = status.figures
    details = {label: f"{figures[name]:,.3f}" for name, label in _LABELS.items() if name in figures}
    if "bottleneck" in figures:
        details["bottleneck"] = figures["bottleneck"]
    if status.seconds_left is not None:
        details["time left"] = _clock(status.seconds_left)
    return details


def _view(status: Status) -> Table:
    figures, table = status.figures, Table.grid(padding=(0, 2))
    table.add_column(style="dim", width=11)
    note = "  starting and compiling" if status.starting else ""
    table.add_row("time", _clock(figures["seconds"]) + note)
    for label, total, rate in (
        ("steps", "env_steps", f"{figures.get('steps_per_second', 0):,.0f}"),
        ("updates", "learner_updates", f"{figures.get('updates_per_second', 0):,.1f}"),
    ):
        table.add_row(label, f"{figures[total]:,}  ({rate} a second)")
    for label, text in _details(status).items():
        table.add_row(label, text)
    if status.fraction is not None:
        bar = Table.grid(padding=(0, 1))
        bar.add_row(ProgressBar(1, status.fraction, width=40), f"{status.fraction:.0%}")
        table.add_row("progress", bar)
    return table


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=int(min(seconds, 1e12))))
