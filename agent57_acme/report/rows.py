"""Reads metric files, parsing no more than a chart can show."""

import functools
import itertools
import json
import math
import operator
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

Row = dict[str, Any]
Span = tuple[float, float]

_ROW_START = b'{"env_steps"'
_STEPS = re.compile(rb'"env_steps": ?(\d+(?:\.\d+)?)[,}]')
_ROW_BYTES = 2000  # Generous, so that a file is read whole unless sampling saves much.
_TAIL_BYTES = 32_000


class MetricsFile(NamedTuple):
    rows: list[Row]
    end: float = 0  # The highest step count, whatever the limit.
    torn: Sequence[bytes] = ()  # Lines that hold no row.
    repeated: Sequence[Span] = ()  # Steps that a resumed run took again.


def number(value: Any) -> float:
    """Returns NaN for anything but a finite number."""
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else math.nan


def episode_values(values: object) -> list[float]:
    """Returns the numbers in a list that has an entry, perhaps null, for each episode."""
    numbers = map(number, values if isinstance(values, list) else [])
    return [value for value in numbers if not math.isnan(value)]


def episode_info(evaluation: Row) -> dict[str, list[float]]:
    info = evaluation.get("info")
    return {k: episode_values(v) for k, v in info.items()} if isinstance(info, dict) else {}


def read_training(path: Path, count: int, limit: float) -> MetricsFile:
    """Reads up to `limit` steps. A long file is sampled at `count` evenly spaced places."""
    if not path.is_file():
        return MetricsFile([])
    with path.open("rb") as file:
        lines = _sample(file, path.stat().st_size, count)
        found = whole = _parse(lines)
        last = max((at for at, row in found.items() if row["env_steps"] <= limit), default=0)
        if beyond := [at for at in found if at > last]:  # Sample again, within the limit alone.
            found = _parse(_sample(file, beyond[0], count))
    # A row without new steps is merged into the one before it.
    alike = itertools.groupby(found.values(), operator.itemgetter("env_steps"))
    rows = [functools.reduce(operator.or_, same) for at, same in alike if at <= limit]
    steps = np.array([row["env_steps"] for row in rows], float)
    return MetricsFile(
        list(itertools.compress(rows, _not_repeated_later(steps))),
        max((row["env_steps"] for row in whole.values()), default=0),
        [line for at, line in lines.items() if at not in whole],
        [(steps[i + 1], steps[i]) for i in np.flatnonzero(np.diff(steps) < 0)],
    )


def read_evaluations(
    path: Path, count: int, limit: float, repeated: Sequence[Span] | None = None
) -> MetricsFile:
    """Reads about `count` evaluations up to `limit` steps, in order, always with the last.

    Scores come from here, so the step count of every line is read. Several evaluators report out
    of order, so if `repeated` is given, a step back counts as a resume only within those spans.
    """
    lines, all_steps = _lines_and_steps(path.read_bytes() if path.is_file() else b"")
    (indices,) = np.nonzero(all_steps <= limit)
    steps = all_steps[indices]
    kept = _not_repeated_later(steps)
    if repeated is not None:
        kept |= ~np.any([(low <= steps) & (steps <= high) for low, high in repeated], axis=0)
    order = indices[kept][np.argsort(steps[kept], kind="stable")]
    places = np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)
    places = np.union1d(places, np.arange(len(order))[-2:])  # The very last may prove torn.
    parsed = _parse({at: lines[at] for at in order[places]})
    rows = [row for row in parsed.values() if not math.isnan(number(row.get("mean")))]
    failed = {*order[places], *np.flatnonzero(np.isnan(all_steps))} - parsed.keys()
    return MetricsFile(rows, np.nan_to_num(all_steps).max(initial=0), [lines[at] for at in failed])


def _not_repeated_later(steps: np.ndarray) -> np.ndarray:
    """Returns whether each step count is below all that follow it."""
    return steps < np.minimum.accumulate(np.append(steps, np.inf)[::-1])[::-1][1:]


def _sample(file: BinaryIO, end: int, count: int) -> dict[int, bytes]:
    """Returns lines by their offset: all before `end`, or `count` of them and the last few."""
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
    return lines


def _lines_and_steps(content: bytes) -> tuple[list[bytes], np.ndarray]:
    """Searches the whole content at once, which is quicker, unless a line is torn."""
    lines, found = content.splitlines(keepends=True), _STEPS.findall(content)
    is_whole = len(found) == len(lines) == content.count(b"}\n")
    return lines, np.array([*map(float, found)] if is_whole else [*map(_steps_of, lines)])


def _steps_of(line: bytes) -> float:
    """Returns the step count without parsing the row, or NaN if the line is torn."""
    match = _STEPS.search(_after_tear(line))
    return float(match[1]) if match and line.rstrip().endswith(b"}") else math.nan


def _parse(lines: dict[int, bytes]) -> dict[int, Row]:
    rows = {}
    for place, line in lines.items():
        try:
            row = json.loads(_after_tear(line))
        except (ValueError, RecursionError):
            continue
        if isinstance(row, dict) and number(row.get("env_steps")) >= 0:
            rows[place] = row
    return rows


def _after_tear(line: bytes) -> bytes:
    """A resumed run may have written its first row onto the end of a torn line."""
    start = line.rfind(_ROW_START)
    return line[start:] if start > 0 else line
