"""From run directories to a file."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agent57_acme.errors import InputError
from agent57_acme.report import figure
from agent57_acme.report.document import Document, Section, printable
from agent57_acme.report.formats import to_csv, to_html, to_latex
from agent57_acme.report.loading import find_runs, load_run
from agent57_acme.report.many_runs import compare_runs, flag_counts
from agent57_acme.report.one_run import describe_run
from agent57_acme.report.scoring import Result, score_runs
from agent57_acme.runs.files import write_atomically

Location = str | os.PathLike[str]

PICTURES = (".png", ".svg")
_ROWS_IN_ALL, _MOST_ROWS, _FEWEST_ROWS = 50_000, 3000, 200  # The last two are for one file.


def write_run_report(run_dir: Location) -> None:
    """Writes RUN_DIR/report.html."""
    write_report([run_dir], Path(run_dir, "report.html"))


def write_report(
    folders: Iterable[Location], out: Location, at_steps: int | None = None
) -> list[Result]:
    """Reports on the runs in `folders`, in the format that `out` ends in. Returns their scores."""
    out = _checked(out, "A report", (".html", ".csv", ".tex", ".pdf", *PICTURES))
    suffix = out.suffix.lower()
    if suffix in PICTURES:
        return write_figure(folders, out, at_steps=at_steps)
    results, problems = read_results(folders, at_steps)
    if suffix == ".csv":
        _save(out, to_csv([result.as_row() for result in results]))
    elif suffix == ".pdf":
        from agent57_acme.report.pdf import to_pdf  # Only a PDF waits for ReportLab to load.

        _save(out, to_pdf(compose(results, problems)))
    else:
        _save(out, (to_html if suffix == ".html" else to_latex)(compose(results, problems)))
    return results


def write_figure(
    folders: Iterable[Location],
    out: Location,
    metric: str = "score",
    at_steps: int | None = None,
    width: float | None = None,
) -> list[Result]:
    """Draws `metric` in a figure `width` inches wide, with its curves in `curves_file(out)`."""
    out = _checked(out, "A figure", (*PICTURES, ".pdf"))
    table = _checked(curves_file(out), "Its table of curves", (".csv",))
    if width is not None and not 2 <= width <= 20:
        raise InputError(f"A figure's width is from 2 to 20 inches, not {width:g}.")
    results, _ = read_results(folders, at_steps)
    lines = figure.figure_lines(results, metric)
    _save(out, figure.render_figure(lines, metric, out.suffix.lower()[1:], width))
    _save(table, to_csv(figure.curve_rows(lines, metric)))
    _warn(flag_counts(results) + figure.caveats(results, lines, metric))  # A figure has no notes.
    return results


def curves_file(out: Location) -> Path:
    return Path(out).with_suffix(".curves.csv")


def read_results(
    folders: Iterable[Location], at_steps: int | None
) -> tuple[list[Result], list[str]]:
    """Returns the runs that can be read, and a sentence on each damaged file, which it prints."""
    paths = find_runs(Path(folder).expanduser() for folder in folders)
    rows = int(np.clip(_ROWS_IN_ALL / max(len(paths), 1), _FEWEST_ROWS, _MOST_ROWS))
    runs, unreadable = [], []
    for path in paths:
        try:
            runs.append(load_run(path, rows, at_steps))
        except (InputError, OSError) as error:
            unreadable.append(f"Cannot read the run in {path}: {str(error).rstrip('.')}.")
    if not runs:
        raise InputError("\n".join(unreadable) or "Give at least one run directory.")
    problems = [f"{text} It is left out." for text in unreadable]
    problems += [f"{r.path / k} is damaged: {text}." for r in runs for k, text in r.damage.items()]
    _warn(problems)
    return score_runs(runs, at_steps), problems


def compose(results: Sequence[Result], problems: Sequence[str]) -> Document:
    """Returns the report, without the series, charts and sections that have nothing to show."""
    alone = len(results) == 1
    document = describe_run(results[0]) if alone else compare_runs(results)
    failures = [
        f"The run {'' if alone else f'in {run.path} '}failed: "
        f"{run.summary.get('error') or 'it recorded no reason. See its logs folder.'}"
        for run in (result.run for result in results)
        if run.status == "failed"
    ]
    sections = [s for s in map(_without_empty_charts, document.sections) if s.charts or s.tables]
    return document._replace(warnings=[*failures, *problems, *document.warnings], sections=sections)


def _without_empty_charts(section: Section) -> Section:
    charts = [
        chart._replace(series=[s for s in chart.series if np.isfinite(s.curve.y).any()])
        for chart in section.charts
    ]
    return section._replace(charts=[chart for chart in charts if chart.series])


def _checked(out: Location, what: str, suffixes: Sequence[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix.lower() not in suffixes or os.path.isdir(path):
        raise InputError(f"{what} is a file that ends in {', '.join(suffixes)}; '{path}' is not.")
    return path


def _save(out: Path, content: bytes) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, content)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error


def _warn(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print(printable(sentence), file=sys.stderr)
