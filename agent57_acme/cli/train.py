"""Train an agent, or continue a run."""

import argparse
import re
import typing
from pathlib import Path

from agent57_acme.cli import options
from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import parse_override, split_sources
from agent57_acme.config.schema import RunConfig
from agent57_acme.errors import InputError

_SHORTHANDS = {
    "steps": "run.steps",
    "minutes": "run.minutes",
    "seed": "run.seed",
    "launch": "run.launch",
    "actors": "actor.count",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env", help="an Atari game, a built-in task, gym:ID, bsuite:ID or module:function"
    )
    parser.add_argument("--run-dir", metavar="DIR", help="default: runs/ENV-PRESETS-seedS")
    parser.add_argument("--config", default="", metavar=options.SOURCES, help=options.SOURCES_HELP)
    parser.add_argument("--steps", metavar="N", help="environment steps in all; 1e6 is accepted")
    parser.add_argument("--minutes", metavar="M", help="time limit of this invocation")
    parser.add_argument("--seed", metavar="S", help="default: 0")
    parser.add_argument("--actors", metavar="N", help="default: follows the cores available")
    launch = RunConfig.model_fields["launch"]
    parser.add_argument(
        "--launch",
        metavar="|".join(typing.get_args(launch.annotation)),
        help=f"{launch.description} Default: {launch.default}",
    )
    parser.add_argument("--cluster", metavar="FILE", help="runs actors on other hosts, over SSH")
    options.add_overrides(parser)


def run(arguments: argparse.Namespace) -> int:
    given = {key: getattr(arguments, flag) for flag, key in _SHORTHANDS.items()}
    texts = arguments.set + [f"{key}={value}" for key, value in given.items() if value is not None]
    overrides = dict(map(parse_override, texts))
    if arguments.env is not None:
        overrides["env.name"] = arguments.env
    config = load_config(arguments.config, overrides)

    from agent57_acme import training  # Imports JAX, so it waits for the checks above.
    from agent57_acme.cluster.file import load_cluster
    from agent57_acme.environments.registry import with_canonical_name

    config = with_canonical_name(config)
    cluster = load_cluster(arguments.cluster) if arguments.cluster else None
    if cluster and "actor.count" in overrides:
        raise InputError("With --cluster, its file gives the actors of each host; drop --actors.")
    directory = arguments.run_dir or _default_directory(config, arguments.config)
    received = training.train(config, directory, cluster)
    return 128 + received if received else 0


def _default_directory(config: Config, sources: str) -> Path:
    presets = [Path(source).stem for source in split_sources(sources)] or ["agent57"]
    name = "-".join([config.env.name, *presets, f"seed{config.run.seed}"])
    return Path("runs", re.sub(r"[^\w.-]", "_", name))
