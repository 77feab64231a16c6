"""Lays the whole report out on A4 pages with ReportLab. Lengths are in points."""

import io
import itertools
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from matplotlib.backend_bases import RendererBase
from reportlab import platypus
from reportlab.graphics import shapes
from reportlab.lib import colors, pagesizes, styles
from reportlab.pdfbase import pdfmetrics, ttfonts

from agent57_acme.report.document import Chart, Document, Section, Table, printable
from agent57_acme.report.drawing import FAINT, INK, chart_figure, report_style

_PAGE, _COLUMNS, _WARNING = pagesizes.landscape(pagesizes.A4), 3, "#a35a00"
_MARGINS = dict.fromkeys(["leftMargin", "rightMargin", "topMargin", "bottomMargin"], 26)
_TEXT_WIDTH = _PAGE[0] - 64  # ReportLab pads each margin by 6.
_FONT, _BOLD = "DejaVuSans", "DejaVuSans-Bold"  # Matplotlib's, which has Greek letters.


def to_pdf(document: Document) -> bytes:
    content, fonts = io.BytesIO(), Path(matplotlib.get_data_path(), "fonts/ttf")
    for name in (_FONT, _BOLD):
        pdfmetrics.registerFont(ttfonts.TTFont(name, fonts / f"{name}.ttf"))
    story = [_text(document.title, 16, _BOLD), _text(document.subtitle, 9, colour=FAINT)]
    if document.diagnoses:
        story.append(_text("Why this run may not be learning", 10, _BOLD, _WARNING))
    story += [_text(text, 9, colour=_WARNING) for text in (*document.diagnoses, *document.warnings)]
    story.append(_text("; ".join(map(": ".join, document.facts.items())), 9))
    with report_style():
        for section in document.sections:
            story += [_chart_grid(section)] if section.charts else []
            story += itertools.chain(*map(_titled_table, section.tables))
    options = {"pagesize": _PAGE, "initialFontName": _FONT, "invariant": True, **_MARGINS}
    platypus.SimpleDocTemplate(content, title=printable(document.title), **options).build(story)
    return content.getvalue()


def _text(text: str, size: float, font: str = _FONT, colour: str = INK, start: str = "") -> Any:
    """Returns a paragraph. `start` is ReportLab markup, and `text` is plain."""
    style = styles.ParagraphStyle("", fontName=font, fontSize=size, leading=1.45 * size)
    markup = f'{start}<font color="{colour}">{escape(printable(text))}</font>'
    return platypus.Paragraph(markup, style)


def _key(colours: dict[str, str]) -> Any:
    entry = '<font color="{}">■</font>&nbsp;{} &nbsp; '
    entries = (entry.format(colour, escape(printable(label))) for label, colour in colours.items())
    return _text("", 7.5, start="".join(entries))


def _chart_grid(section: Section) -> Any:
    """The section's heading and key are the first row, which is repeated on every page."""
    heading = [_text(section.title, 12, _BOLD), _text(section.note, 8, colour=FAINT)]
    cells = [
        [_text(chart.title, 9, _BOLD), _drawing(chart), _key({} if section.key else chart.key)]
        for chart in section.charts
    ]
    rows = [cells[start : start + _COLUMNS] for start in range(0, len(cells), _COLUMNS)]
    rows.insert(0, [[*heading, _key(section.key or {})], [], []])
    style = [("SPAN", (0, 0), (-1, 0)), *_everywhere(VALIGN="TOP", LEFTPADDING=0, FONT=_FONT)]
    return platypus.Table(rows, _TEXT_WIDTH / _COLUMNS, style=style, repeatRows=1, spaceBefore=6)


def _titled_table(table: Table) -> list[Any]:
    natural_width, _ = _table(table, 8).wrap(_TEXT_WIDTH, _PAGE[1])
    fitted = _table(table, 8 * min(1, _TEXT_WIDTH / natural_width))
    gap = [platypus.Spacer(0, 10), platypus.CondPageBreak(100)]  # Keeps a title with its rows.
    notes = [_text(note, 8, colour=FAINT) for note in table.notes]
    return [*gap, _text(table.title, 11, _BOLD), fitted, *notes]


def _table(table: Table, size: float) -> Any:
    header = ["\n".join(map(printable, lines)) for lines in table.header_lines]
    style = _everywhere(FONT=_FONT, FONTSIZE=size, LEADING=1.2 * size, TOPPADDING=1.5)
    style += _everywhere(BOTTOMPADDING=1.5, LEFTPADDING=size / 2, RIGHTPADDING=size)
    style += [("FONT", (0, 0), (-1, 0), _BOLD), ("LINEBELOW", (0, 0), (-1, 0), 0.5, INK)]
    style += [("ALIGN", (column, 0), (column, -1), "RIGHT") for column in table.numeric]
    rows = [header, *(list(map(printable, row)) for row in table.rows)]
    return platypus.Table(rows, style=style, repeatRows=1, hAlign="LEFT")


def _everywhere(**commands: Any) -> list[Any]:
    return [(name, (0, 0), (-1, -1), value) for name, value in commands.items()]


def _drawing(chart: Chart) -> Any:
    figure, renderer = chart_figure(chart), _ShapeRenderer()
    figure.draw(renderer)
    drawing = shapes.Drawing(*figure.bbox.size, *renderer.shapes, initialFontName=_FONT)
    drawing.renderScale = 0.96 * _TEXT_WIDTH / _COLUMNS / drawing.width
    return drawing


class _ShapeRenderer(RendererBase):
    """Turns what Matplotlib draws into ReportLab's shapes, so that charts stay vector graphics."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[Any] = []

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        stroke = colors.Color(*gc.get_rgb()) if gc.get_linewidth() else None
        style = {"strokeColor": stroke, "strokeWidth": gc.get_linewidth(), "strokeLineJoin": 1}
        for polygon in path.to_polygons(transform, closed_only=False):
            points, dashes = polygon.ravel().tolist(), gc.get_dashes()[1]
            if rgbFace is None:
                self.shapes.append(shapes.PolyLine(points, strokeDashArray=dashes, **style))
            else:
                self.shapes.append(
                    shapes.Polygon(points, fillColor=colors.Color(*rgbFace), **style)
                )

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, *_: Any, **__: Any
    ) -> None:
        style = {
            "fontName": _FONT,
            "fontSize": prop.get_size(),
            "fillColor": colors.Color(*gc.get_rgb()),
        }
        place = shapes.mmult(shapes.translate(x, y), shapes.rotate(angle))
        self.shapes.append(shapes.Group(shapes.String(0, 0, s, **style), transform=place))

    def flipy(self) -> bool:
        return False
