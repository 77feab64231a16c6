"""Play a run's saved weights, and report their score."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from agent57_acme.cli import options
from agent57_acme.config.loading import parse_override

_USUAL_STICKINESS = 0.25  # Machado et al. 2018.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument(
        "--episodes", type=int, default=10, metavar="N", help="on each arm; default: %(default)s"
    )
    parser.add_argument(
        "--arm", metavar="J|best|all", help="one arm, the best, or a table; default: the saved arm"
    )
    parser.add_argument("--env", help="another environment with the same observations and actions")
    parser.add_argument(
        "--checkpoint", metavar="newest|best|NUMBER", default="newest", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    parser.add_argument(
        "--sticky-actions",
        type=float,
        nargs="?",
        const=_USUAL_STICKINESS,
        metavar="P",
        help="Atari: chance that a frame repeats the last action; %(const)s if P is left out",
    )
    parser.add_argument(
        "--video", type=Path, metavar="FILE", help="film the first episode: mp4, mkv, webm or gif"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options.add_trust_code(parser)
    options.add_overrides(parser)


def run(arguments: argparse.Namespace) -> int:
    shorthands = {"env.name": arguments.env, "env.sticky_actions": arguments.sticky_actions}
    overrides = dict(map(parse_override, arguments.set))
    overrides |= {name: value for name, value in shorthands.items() if value is not None}

    from rich.console import Console
    from rich.text import Text

    from agent57_acme.evaluation.evaluate import EvaluationRequest, evaluate
    from agent57_acme.evaluation.text import to_text
    from agent57_acme.system import machine

    request = EvaluationRequest(
        arguments.run_dir,
        arguments.episodes,
        arguments.arm,
        arguments.checkpoint,
        arguments.seed,
        overrides,
        arguments.video and arguments.video.expanduser(),
        arguments.trust_code,
    )
    cores = machine.available_cores()
    machine.prepare_process("auto", cores)
    console = Console(stderr=True)
    with contextlib.redirect_stdout(sys.stderr), console.status("Loading") as status:
        console.show_cursor()  # Ctrl-C ends the process at once, and would leave the cursor hidden.
        result = evaluate(request, cores, lambda text: status.update(Text(text)))
    print(json.dumps(result, default=str) if arguments.json else to_text(result))
    return 0
