"""`agent57 config`."""

import argparse

from agent57_acme.config import load_config
from agent57_acme.config.loading import parse_override
from agent57_acme.config.rendering import to_toml


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config, dict(map(parse_override, arguments.set)))
    print(to_toml(config), end="")
    return 0
