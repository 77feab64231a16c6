"""Print the resolved settings and their meanings."""

import argparse

from agent57_acme.cli import options
from agent57_acme.config import load_config
from agent57_acme.config.loading import parse_override
from agent57_acme.config.rendering import to_toml


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", default="", metavar=options.SOURCES, help=options.SOURCES_HELP
    )
    options.add_overrides(parser)


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config, dict(map(parse_override, arguments.set)))
    print(to_toml(config), end="")
    return 0
