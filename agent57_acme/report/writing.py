"""From run directories to a file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agent57_acme.errors import InputError
from agent57_acme.report.as_csv import to_csv
from agent57_acme.report.as_html import to_html
from agent57_acme.report.as_latex import to_latex
from agent57_acme.report.document import Document, Section
from agent57_acme.report.loading import find_runs, load_run
from agent57_acme.report.many_runs import compare_runs
from agent57_acme.report.one_run import describe_run
from agent57_acme.report.scoring import Result, score_runs, scoring_rule
from agent57_acme.runs.files import write_atomically

Location = str | os.PathLike[str]

_FORMATS = (".html", ".csv", ".tex", ".pdf")
_ROWS_IN_ALL, _MOST_ROWS, _FEWEST_ROWS = 50_000, 3000, 200  # The last two are for one file.


def write_run_report(run_dir: Location) -> None:
    """Writes RUN_DIR/report.html."""
    write_report([run_dir], Path(run_dir, "report.html"))


def write_report(
    folders: Iterable[Location], out: Location, at_steps: int | None = None
) -> list[Result]:
    """Reports on the runs in `folders`, in the format that `out` ends in. Returns their scores."""
    out = Path(out).expanduser()
    suffix = out.suffix.lower()
    if suffix not in _FORMATS or os.path.isdir(out):
        raise InputError(f"A report is a file that ends in {', '.join(_FORMATS)}; '{out}' is not.")
    paths = find_runs(Path(folder).expanduser() for folder in folders)
    rows = int(np.clip(_ROWS_IN_ALL / len(paths), _FEWEST_ROWS, _MOST_ROWS))
    results = score_runs([load_run(path, rows, at_steps) for path in paths], at_steps)
    content = _render(results, scoring_rule(at_steps), suffix)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, content)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    return results


def compose(results: Sequence[Result], rule: str) -> Document:
    """Returns the report, without the series, charts and sections that have nothing to show."""
    document = describe_run(results[0], rule) if len(results) == 1 else compare_runs(results, rule)
    sections = map(_without_empty_charts, document.sections)
    return document._replace(sections=[s for s in sections if s.charts or s.tables])


def _without_empty_charts(section: Section) -> Section:
    charts = [
        chart._replace(series=[s for s in chart.series if np.isfinite(s.curve.y).any()])
        for chart in section.charts
    ]
    return section._replace(charts=[chart for chart in charts if chart.series])


def _render(results: Sequence[Result], rule: str, suffix: str) -> bytes:
    if suffix == ".csv":
        return to_csv(results, rule)
    if suffix == ".pdf":
        from agent57_acme.report.as_pdf import to_pdf  # Spares the end of a run its font tools.

        return to_pdf(compose(results, rule))
    return (to_html if suffix == ".html" else to_latex)(compose(results, rule))
