"""One HTML file with inline SVG: no scripts, and nothing to fetch."""

import io
import re
from importlib import resources

import jinja2
from matplotlib.figure import Figure

from agent57_acme.report.document import Chart, Document, printable
from agent57_acme.report.drawing import draw, report_style

_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def to_html(document: Document) -> bytes:
    source = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    with report_style():
        return environment.from_string(source).render(document=document, svg=_svg).encode()


def _svg(chart: Chart) -> str:
    figure, text = Figure(figsize=(4.4, 2.75)), io.StringIO()
    draw(figure.add_axes((0.165, 0.16, 0.72 if chart.levels else 0.8, 0.81)), chart)
    figure.savefig(text, format="svg", metadata=_NO_METADATA)
    svg = text.getvalue()
    # Every chart numbers its groups from 1, and the ids in a page must differ.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
