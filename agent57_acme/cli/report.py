"""Write curves and score tables for one run or many, or one figure for a paper."""

import argparse
from pathlib import Path

from agent57_acme.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", metavar="RUN_DIR", help="a run, or a folder with runs at any depth"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="a report (.html, .pdf), its tables (.tex, .csv) or one figure (.png, .svg). The "
        "default is report.html or figure.png, in RUN_DIR or, if there are several, here",
    )
    parser.add_argument(
        "--at-steps",
        metavar="N",
        help="score and draw runs up to this many environment steps; 1e6 is accepted",
    )
    figure = parser.add_argument_group(
        "one figure",
        "The mean over seeds with its 95% interval, and a panel for each environment. The curves "
        "also go to FILE.curves.csv. Any of these options makes FILE.pdf a figure.",
    )
    figure.add_argument("--figure", action="store_true", help="write the figure, not the report")
    figure.add_argument(
        "--metric",
        metavar="NAME",
        help="score (the default), a training metric such as loss, or evaluation/info/NAME",
    )
    figure.add_argument(
        "--width", type=float, metavar="INCHES", help="default: 3.25, or 6.75 for over 8 panels"
    )


def run(arguments: argparse.Namespace) -> int:
    at_steps = None if arguments.at_steps is None else _step_count(arguments.at_steps)
    folders = arguments.folders
    metric, width = arguments.metric, arguments.width
    is_figure = arguments.figure or metric is not None or width is not None
    name = "figure.png" if is_figure else "report.html"
    out = arguments.out or Path(folders[0] if len(folders) == 1 else "", name)

    from agent57_acme.report import writing  # Imports Matplotlib.
    from agent57_acme.report.document import counted

    if is_figure or Path(out).suffix.lower() in writing.PICTURES:
        results = writing.write_figure(folders, out, metric or "score", at_steps, width)
        written = f"{out} and {writing.curves_file(out)}"
    else:
        results, written = writing.write_report(folders, out, at_steps), str(out)
    flagged = sum(bool(result.flags) for result in results)
    print(f"Wrote {written}: {counted(len(results), 'run')}, {flagged:,} flagged.")
    return 0


def _step_count(text: str) -> int:
    try:
        steps = float(text)
    except ValueError:
        steps = 0.0
    if steps < 1 or not steps.is_integer():
        raise InputError(f"--at-steps takes a whole number above 0, such as 1e6, not '{text}'.")
    return int(steps)
