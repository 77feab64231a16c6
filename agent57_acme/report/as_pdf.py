"""The whole report as vector graphics on A4 pages. Lengths are in points."""

import io
import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from agent57_acme.report.document import Chart, Document, Section, Table, printable
from agent57_acme.report.drawing import FAINT, INK, draw, report_style

_WIDTH, _HEIGHT, _MARGIN = 842, 595, 32
_TEXT_WIDTH = _WIDTH - 2 * _MARGIN
_COLUMNS, _CHART_HEIGHT = 3, 150
_CHARACTER, _LINE = 0.62, 1.45  # A generous mean width, and a line's height, in font sizes.
_SMALL = 8


def to_pdf(document: Document) -> bytes:
    content = io.BytesIO()
    with report_style(), PdfPages(content, metadata={"CreationDate": None}) as pdf:
        pages = _Pages(pdf)
        pages.paragraph(document.title, 16, weight="bold")
        pages.paragraph(document.subtitle, 9, color=FAINT)
        pages.paragraph("; ".join(f"{name}: {value}" for name, value in document.facts.items()), 9)
        for warning in document.warnings:
            pages.paragraph(warning, 9, color="#a35a00")
        for section in document.sections:
            _add_charts(pages, section)
            for table in section.tables:
                _add_table(pages, table)
        pages.turn()
    return content.getvalue()


class _Pages:
    """Fills pages from the top. `y` is the distance of the next free line from the foot."""

    def __init__(self, pdf: PdfPages) -> None:
        self._pdf = pdf
        self._begin()

    def turn(self) -> None:
        self._pdf.savefig(self.figure)
        self._begin()

    def make_room(self, height: float) -> bool:
        """Turns the page unless `height` fits on it. Returns whether it did."""
        full = self.y - height < _MARGIN
        if full:
            self.turn()
        return full

    def text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        style = {"color": INK, **style}
        self.figure.text(x, y - size, printable(text), size=size, transform=self._points, **style)

    def paragraph(self, text: str, size: float, **style: Any) -> None:
        for line in textwrap.wrap(text, int(_TEXT_WIDTH / (0.9 * _CHARACTER * size))):
            self.make_room(_LINE * size)
            self.text(_MARGIN, self.y, line, size, **style)
            self.y -= _LINE * size

    def rule(self, width: float) -> None:
        ends = [_MARGIN, _MARGIN + width], [self.y, self.y]
        self.figure.add_artist(Line2D(*ends, color=INK, linewidth=0.5, transform=self._points))

    def key(self, colours: dict[str, str], x: float, y: float, width: float, size: float) -> float:
        """Writes the labels in as many lines as they need. Returns their height."""
        along, down = 0.0, 0.0
        for label, colour in colours.items():
            length = (len(label) + 4) * _CHARACTER * size
            if along and along + length > width:
                along, down = 0, down + _LINE * size
            self.text(x + along, y - down, "■", size, color=colour)
            self.text(x + along + 1.3 * size, y - down, label, size)
            along += length
        return down + _LINE * size

    def _begin(self) -> None:
        self.figure = Figure(figsize=(_WIDTH / 72, _HEIGHT / 72))
        self._points = Affine2D().scale(1 / _WIDTH, 1 / _HEIGHT) + self.figure.transFigure
        self.y: float = _HEIGHT - _MARGIN


def _add_charts(pages: _Pages, section: Section) -> None:
    for start in range(0, len(section.charts), _COLUMNS):
        if pages.make_room(_CHART_HEIGHT + (0 if start else 60)) or not start:
            pages.y -= 6
            pages.paragraph(section.title, 12, weight="bold")
            pages.paragraph(section.note, _SMALL, color=FAINT)
            if section.key:
                pages.y -= pages.key(section.key, _MARGIN, pages.y, _TEXT_WIDTH, _SMALL)
        row = enumerate(section.charts[start : start + _COLUMNS])
        pages.y -= max(_add_chart(pages, chart, place, not section.key) for place, chart in row)


def _add_chart(pages: _Pages, chart: Chart, place: int, with_key: bool) -> float:
    """Returns the height that it took."""
    width = _TEXT_WIDTH / _COLUMNS
    left, foot = _MARGIN + place * width + 42, pages.y - _CHART_HEIGHT
    size = min(9, (width - 42) / (_CHARACTER * len(chart.title) + 1))
    pages.text(left, pages.y - 3, chart.title, size, weight="bold")
    box = (
        left / _WIDTH,
        (foot + 27) / _HEIGHT,
        (width - 78) / _WIDTH,
        (_CHART_HEIGHT - 46) / _HEIGHT,
    )
    axes = pages.figure.add_axes(box)
    draw(axes, chart)
    axes.tick_params(labelsize=7)
    axes.xaxis.label.set_fontsize(7)
    axes.yaxis.label.set_fontsize(7)
    keyed = with_key and chart.key
    return _CHART_HEIGHT + (pages.key(chart.key, left, foot, width - 50, 7) if keyed else 0)


def _add_table(pages: _Pages, table: Table) -> None:
    """Shrinks the type until the widest row fits, and repeats the header on each page."""
    header = list(itertools.zip_longest(*map(reversed, table.header_lines), fillvalue=""))[::-1]
    columns = zip(*header, *table.rows, strict=True)
    lengths = [1.05 * max(map(len, column)) + 3 for column in columns]  # Headings are bold.
    size = min(_SMALL, _TEXT_WIDTH / (_CHARACTER * sum(lengths)))
    edges = [_CHARACTER * size * edge for edge in itertools.accumulate(lengths, initial=0)]

    def add_row(cells: Sequence[str], **style: Any) -> None:
        for i, cell in enumerate(cells):
            x, side = (edges[i + 1] - size, "right") if i in table.numeric else (edges[i], "left")
            pages.text(_MARGIN + x, pages.y, cell, size, ha=side, **style)
        pages.y -= _LINE * size

    pages.y -= 10
    pages.make_room(_LINE * size * (min(len(table.rows), 12) + len(header) + 2))
    pages.paragraph(table.title, 11, weight="bold")
    for index, row in enumerate(table.rows):
        if pages.make_room(_LINE * size) or not index:
            for line in header:
                add_row(line, weight="bold")
            pages.rule(edges[-1])
            pages.y -= 2
        add_row(row)
    pages.y -= 3
    for note in table.notes:
        pages.paragraph(note, _SMALL, color=FAINT)
