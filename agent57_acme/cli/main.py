"""Parses the command line. A subcommand's imports wait until it runs, so `--help` is instant."""

import argparse
import importlib
import io
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import agent57_acme
from agent57_acme.errors import InputError, NodeFailure

_CONFIG_HELP = (
    "presets and TOML files, layered left to right. Algorithms: agent57, ngu, rnd, r2d2, fast. "
    "Sizes: small, laptop, debug"
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="agent57", description="Agent57, NGU, RND and R2D2.")
    parser.add_argument("--version", action="version", version=agent57_acme.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    train = commands.add_parser("train", help="train an agent, or continue a run")
    train.add_argument("--env", help="an Atari game, random_coin or module:function")
    train.add_argument("--run-dir", metavar="DIR", help="default: runs/ENV-PRESETS-seedS")
    train.add_argument("--config", default="", metavar="NAME_OR_FILE[,MORE]", help=_CONFIG_HELP)
    train.add_argument("--steps", metavar="N", help="environment steps in all; 1e6 is accepted")
    train.add_argument("--minutes", metavar="M", help="time limit of this invocation")
    train.add_argument("--seed", metavar="S", help="default: 0")
    train.add_argument("--actors", metavar="N", help="default: follows the cores available")
    train.add_argument(
        "--launch",
        metavar="local_mp|single",
        help="Launchpad processes with Reverb (the default), or one process",
    )

    config = commands.add_parser("config", help="print the resolved settings and their meanings")
    config.add_argument(
        "config", nargs="?", default="", metavar="NAME_OR_FILE[,MORE]", help=_CONFIG_HELP
    )
    for command in (train, config):
        command.add_argument(
            "--set",
            nargs="+",
            action="extend",
            default=[],
            metavar="section.key=value",
            help="overrides; `agent57 config` lists the settings",
        )
    return parser


def main(argv: Sequence[str] | None = None) -> NoReturn:
    arguments = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # TOML is UTF-8.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until a run has something to save.
    try:
        sys.exit(importlib.import_module(f"agent57_acme.cli.{arguments.command}").run(arguments))
    except (InputError, NodeFailure, FloatingPointError) as error:
        print(f"agent57: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
