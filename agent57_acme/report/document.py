"""What a report says, in plain text and arrays. Each format lays it out and escapes it."""

import math
import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agent57_acme.report.curves import Curve

MISSING = "–"


class Series(NamedTuple):
    label: str  # Empty to stay out of the key.
    colour: str
    curve: Curve


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    levels: Sequence[tuple[str, float]] = ()  # Labelled horizontal lines.
    style: Literal["lines", "points", "shares", "logarithmic"] = "lines"

    @property
    def key(self) -> dict[str, str]:
        return {series.label: series.colour for series in self.series if series.label}


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    numeric: range = range(0)  # The columns that align right.

    @property
    def header_lines(self) -> list[list[str]]:
        """Each heading in short lines, for the formats that do not wrap text themselves."""
        return [textwrap.wrap(cell, 22, break_long_words=False) or [""] for cell in self.header]


class Section(NamedTuple):
    title: str
    note: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    key: dict[str, str] | None = None  # Colours by label, if all its charts share them.


class Document(NamedTuple):
    title: str
    subtitle: str
    facts: dict[str, str]
    warnings: Sequence[str]
    sections: Sequence[Section]
    diagnoses: Sequence[str] = ()  # Why the run may not be learning.


def format_number(value: float, decimals: int = 2) -> str:
    if not math.isfinite(value):
        return MISSING
    return f"{round(float(value), decimals) + 0:,.{decimals}f}"  # + 0 turns -0.0 into 0.0.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Replaces line breaks, control characters and the undecodable bytes of a file name."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)
