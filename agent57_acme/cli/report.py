"""Write curves and score tables for one run or many."""

import argparse
from pathlib import Path

from agent57_acme.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", metavar="RUN_DIR", help="a run, or a folder with runs at any depth"
    )
    parser.add_argument(
        "--out",
        metavar="FILE.html|.csv|.tex|.pdf",
        help="default: report.html in RUN_DIR, or in the current directory if there are several",
    )
    parser.add_argument(
        "--at-steps",
        metavar="N",
        help="score and draw runs up to this many environment steps; 1e6 is accepted",
    )


def run(arguments: argparse.Namespace) -> int:
    at_steps = None if arguments.at_steps is None else _step_count(arguments.at_steps)
    folders = arguments.folders
    out = arguments.out or Path(folders[0] if len(folders) == 1 else "", "report.html")

    from agent57_acme.report import write_report  # Imports Matplotlib.
    from agent57_acme.report.document import counted

    results = write_report(folders, out, at_steps)
    flagged = sum(bool(result.flags) for result in results)
    print(f"Wrote {out}: {counted(len(results), 'run')}, {flagged:,} flagged.")
    return 0


def _step_count(text: str) -> int:
    try:
        steps = float(text)
    except ValueError:
        steps = 0.0
    if steps < 1 or not steps.is_integer():
        raise InputError(f"--at-steps takes a whole number above 0, such as 1e6, not '{text}'.")
    return int(steps)
