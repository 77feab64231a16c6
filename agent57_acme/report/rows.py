"""Reads metric files, parsing no more than a chart can show."""

import functools
import itertools
import json
import math
import operator
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

Row = dict[str, Any]
Span = tuple[float, float]

_ROW_START = b'{"env_steps"'
_STEPS = re.compile(rb'"env_steps": ?(\d+(?:\.\d+)?)[,}]')
_ROW_BYTES = 2000  # Generous, so that a file is read whole unless sampling saves much.
_TAIL_BYTES = 32_000


def number(value: Any) -> float:
    """Returns NaN for anything but a finite number."""
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else math.nan


def read_training(path: Path, count: int, limit: float) -> tuple[list[Row], list[Span]]:
    """Returns rows up to `limit` steps, and the spans of steps that a resume repeated.

    A long file is sampled at `count` evenly spaced places.
    """
    if not path.is_file():
        return [], []
    with path.open("rb") as file:
        end = path.stat().st_size
        found = _sample(file, end, count)
        last = max((at for at, row in found.items() if row["env_steps"] <= limit), default=0)
        if beyond := [at for at in found if at > last]:  # Spend the sample on what is drawn.
            found = _sample(file, beyond[0], count)
    # A row without new steps adds to the one before it.
    alike = itertools.groupby(found.values(), operator.itemgetter("env_steps"))
    rows = [functools.reduce(operator.or_, same) for at, same in alike if at <= limit]
    steps = np.array([row["env_steps"] for row in rows], float)
    repeated = [(steps[i + 1], steps[i]) for i in np.flatnonzero(np.diff(steps) < 0)]
    return list(itertools.compress(rows, _not_repeated_later(steps))), repeated


def read_evaluations(
    path: Path, count: int, limit: float, repeated: list[Span] | None = None
) -> list[Row]:
    """Returns about `count` evaluations up to `limit` steps, in order, always with the last.

    Scores come from here, so the step count of every line is read. Several evaluators report out
    of order: given the spans that were `repeated`, a step back is a resume only within those.
    """
    lines, steps = _lines_and_steps(path.read_bytes() if path.is_file() else b"")
    (indices,) = np.nonzero(steps <= limit)
    steps = steps[indices]
    kept = _not_repeated_later(steps)
    if repeated is not None:
        kept |= ~np.any([(low <= steps) & (steps <= high) for low, high in repeated], axis=0)
    order = indices[kept][np.argsort(steps[kept], kind="stable")]
    places = np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)
    places = np.union1d(places, np.arange(len(order))[-2:])  # The very last may prove torn.
    rows = _parse((at, lines[at]) for at in order[places]).values()
    return [row for row in rows if not math.isnan(number(row.get("mean")))]


def _not_repeated_later(steps: np.ndarray) -> np.ndarray:
    """Returns whether each step count is below all that follow it."""
    return steps < np.minimum.accumulate(np.append(steps, np.inf)[::-1])[::-1][1:]


def _sample(file: BinaryIO, end: int, count: int) -> dict[int, Row]:
    """Returns rows by their offset: all before `end`, or `count` of them and the last few."""
    lines = {}
    file.seek(0)
    if end > count * _ROW_BYTES + _TAIL_BYTES:
        for offset in np.linspace(0, end - _TAIL_BYTES, count).astype(int):
            if offset > file.tell():
                file.seek(offset - 1)
                file.readline()
            start = file.tell()
            lines[start] = file.readline()
    while (start := file.tell()) < end and (line := file.readline()):
        lines[start] = line
    return _parse(lines.items())


def _lines_and_steps(content: bytes) -> tuple[list[bytes], np.ndarray]:
    """One search of the whole is quicker, and will do if no line is torn."""
    lines = content.split(b"\n")
    found = _STEPS.findall(content, 0, len(content) - len(lines[-1]))
    if len(found) == len(lines) - 1 == content.count(b"}\n"):
        return lines, np.array([*map(float, found), _steps_of(lines[-1])])
    return lines, np.array([_steps_of(line) for line in lines])


def _steps_of(line: bytes) -> float:
    """Returns the step count without parsing the row, or NaN if the line is torn."""
    match = _STEPS.search(_after_tear(line))
    return float(match[1]) if match and line.rstrip().endswith(b"}") else math.nan


def _parse(lines: Iterable[tuple[int, bytes]]) -> dict[int, Row]:
    rows = {}
    for place, line in lines:
        try:
            row = json.loads(_after_tear(line))
        except ValueError:
            continue
        if isinstance(row, dict) and number(row.get("env_steps")) >= 0:
            rows[place] = row
    return rows


def _after_tear(line: bytes) -> bytes:
    """A resumed run may have written its first row onto the end of a torn line."""
    start = line.rfind(_ROW_START)
    return line[start:] if start > 0 else line
