"""Writes a report as HTML, LaTeX or CSV. Each format escapes the text that users chose."""

import csv
import io
import math
import re
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2

from agent57_acme.report.document import Chart, Document, Table, printable
from agent57_acme.report.drawing import chart_figure, report_style

_LATEX_PREAMBLE = r"% From `agent57 report`. Needs \usepackage{booktabs,graphicx}."
_ROWS_ON_A_PAGE = 57
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # `\\` would take them as options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "±": r"$\pm$",
        "α": r"$\alpha$",
        "β": r"$\beta$",
        "γ": r"$\gamma$",
        "ε": r"$\epsilon$",
        "λ": r"$\lambda$",
    }
)


def to_html(document: Document) -> bytes:
    """Returns one page with inline SVG, which has no scripts and fetches nothing."""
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


def to_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(map(_csv_cell, row.values()) for row in rows)])
    return text.getvalue().encode()


def to_latex(document: Document) -> bytes:
    """Returns the tables as floats, to `\\input` into a paper."""
    floats = [
        _latex_table(table, start)
        for section in document.sections
        for table in section.tables
        for start in range(0, len(table.rows), _ROWS_ON_A_PAGE)
    ]
    warnings = [f"% {printable(warning)}" for warning in document.warnings]
    return "\n\n".join([_LATEX_PREAMBLE, *warnings, *floats]).encode() + b"\n"


def _svg(chart: Chart) -> str:
    text = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    chart_figure(chart).savefig(text, format="svg", metadata=no_metadata)
    svg = text.getvalue()
    # Every chart numbers its groups from 1, and the ids in a page must differ.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _csv_cell(value: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return None if isinstance(value, float) and math.isnan(value) else value


def _latex_table(table: Table, start: int) -> str:
    """Returns a page of the table, shrunk if it is wider than the text."""
    alignment = "".join("r" if i in table.numeric else "l" for i in range(len(table.header)))
    caption = f"{table.title}, continued." if start else " ".join([f"{table.title}.", *table.notes])
    rows = table.rows[start : start + _ROWS_ON_A_PAGE]
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize",
        rf"\caption{{{_latex_text(caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_latex_heading, table.header_lines, alignment)) + r" \\",
        r"\midrule",
        *(" & ".join(map(_latex_text, row)) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _latex_heading(lines: Sequence[str], side: str) -> str:
    text = r"\\".join(map(_latex_text, lines))
    return rf"\shortstack[{side}]{{{text}}}" if len(lines) > 1 else text


def _latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)
