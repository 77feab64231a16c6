"""The metrics as a TensorBoard event file."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from agent57_acme.runs.files import writing


class EventFile:
    """Writes at once and without a thread, so that a row is on disk when it has been logged.

    TensorBoard drops a point once another has the same step or an earlier one. A row that comes
    late, as one of several evaluators' can, is therefore placed one step after the row before it.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        self._folder = folder
        self._next_steps = dict.fromkeys(("training", "evaluation"), first_step)
        with writing(folder):
            folder.mkdir(exist_ok=True)
            self._writer = EventsWriter(str(folder / "events"), f".{time.time_ns()}")
        # TensorBoard then drops what a killed run logged after its last checkpoint.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    @property
    def next_step(self) -> int:
        return max(self._next_steps.values())

    def add(self, stream: str, row: Mapping[str, Any]) -> None:
        values = [Summary.Value(tag=tag, simple_value=x) for tag, x in scalars(stream, row)]
        step = max(row["env_steps"], self._next_steps[stream])
        self._write(step, summary=Summary(value=values))
        self._next_steps[stream] = step + 1

    def _write(self, step: int, **content: Any) -> None:
        with writing(self._folder):
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()


def scalars(stream: str, row: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for key, value in row.items():
        if isinstance(value, int | float):
            yield (key if "/" in key else f"{stream}/{key}"), value
        elif key.startswith("arm_") and isinstance(value, list):
            yield from ((f"{key}/{arm:02d}", x) for arm, x in enumerate(value) if x is not None)
        elif key == "info":
            for name, episodes in value.items():
                numbers = [x for x in episodes if x is not None]
                yield f"{stream}/info/{name}", sum(numbers) / len(numbers)
