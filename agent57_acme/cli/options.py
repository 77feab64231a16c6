"""Options that several commands share."""

import argparse

SOURCES = "NAME_OR_FILE[,MORE]"
SOURCES_HELP = (
    "an algorithm, a size and TOML files. Algorithms: agent57, ngu, rnd, r2d2, fast. "
    "Sizes: small, laptop, debug"
)


def add_trust_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-code", action="store_true", help="import code that someone else's run names"
    )


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="section.key=value",
        help="overrides; `agent57 config` lists the settings",
    )
