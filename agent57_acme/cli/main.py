"""Parses the command line. A subcommand imports JAX only when it runs, so `--help` is quick."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import agent57_acme
from agent57_acme.cli import config, evaluate, report, sweep, train
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.system.threads import exit_despite_threads

# Each has `add_arguments` and `run`, and its help as its docstring.
_COMMANDS = {"train": train, "eval": evaluate, "report": report, "sweep": sweep, "config": config}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="agent57", description="Agent57, NGU, RND and R2D2.")
    parser.add_argument("--version", action="version", version=agent57_acme.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def main(argv: Sequence[str] | None = None) -> NoReturn:
    arguments = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # TOML is UTF-8.
    # Ctrl-C exits at once until a run installs its own handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = _COMMANDS[arguments.command].run(arguments)
    except (InputError, RunFailure, FloatingPointError) as error:
        print(f"agent57: {error}", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    exit_despite_threads(status)
