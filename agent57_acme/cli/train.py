"""Train an agent, or continue a run."""

import argparse
import typing

from agent57_acme.cli import options
from agent57_acme.config.loading import parse_override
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
        "--env",
        help="an Atari game, a built-in task, a Gymnasium id, bsuite:ID, gymnax:ID or "
        "module:function",
    )
    parser.add_argument(
        "--run-dir", metavar="DIR", help="a new run, or one to continue; default: under runs/"
    )
    parser.add_argument(
        "--config",
        default="",
        metavar=options.SOURCES,
        help=f"{options.SOURCES_HELP}. Default: fast, and a size that suits ENV and this machine",
    )
    parser.add_argument("--steps", metavar="N", help="environment steps in all; 1e6 is accepted")
    parser.add_argument("--minutes", metavar="M", help="time limit of this invocation")
    parser.add_argument("--seed", metavar="S", help="default: 0")
    parser.add_argument("--actors", metavar="N", help="default: follows the cores available")
    launch = RunConfig.model_fields["launch"]
    parser.add_argument(
        "--launch",
        metavar="|".join(typing.get_args(launch.annotation)),
        help=f"{launch.description} Default: the one that suits the run",
    )
    parser.add_argument("--cluster", metavar="FILE", help="runs actors on other hosts, over SSH")
    parser.add_argument("--init-from", metavar="RUN", help="start from another run's weights")
    parser.add_argument(
        "--checkpoint",
        default="newest",
        metavar="newest|best|NUMBER",
        help="the one to resume from, or to take from --init-from; default: %(default)s",
    )
    parser.add_argument(
        "--discard-replay", action="store_true", help="delete the run's saved replay, and go on"
    )
    options.add_trust_code(parser)
    options.add_overrides(parser)


def run(arguments: argparse.Namespace) -> int:
    given = {key: getattr(arguments, flag) for flag, key in _SHORTHANDS.items()}
    texts = arguments.set + [f"{key}={value}" for key, value in given.items() if value is not None]
    overrides = dict(map(parse_override, texts))
    if arguments.env is not None:
        overrides["env.name"] = arguments.env

    from agent57_acme.report import write_run_report
    from agent57_acme.training import start  # Imports JAX, which --help does not need.
    from agent57_acme.training.cluster.file import load_cluster
    from agent57_acme.training.request import Request

    cluster = load_cluster(arguments.cluster) if arguments.cluster else None
    if cluster and "actor.count" in overrides:
        raise InputError("With --cluster, its file gives the actors of each host; drop --actors.")
    request = Request(
        arguments.config,
        overrides,
        arguments.run_dir,
        arguments.init_from,
        arguments.checkpoint,
        arguments.trust_code,
        arguments.discard_replay,
    )
    received = start.train(request, write_run_report, cluster).signal
    return 128 + received if received else 0
