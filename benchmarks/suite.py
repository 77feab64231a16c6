"""Times acting, learning, replay and whole runs. Each figure gets a fresh process.

With no argument it runs every part that this machine can: about 30 minutes on two cores.
"""

import argparse
import importlib.util
import json
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from agent57_acme import machine
from agent57_acme.config import load_config
from benchmarks import acting, learner, replay, runs
from benchmarks.common import Results

_GAMES = ("pong", "ms_pacman", "seaquest")
# The paper's networks and replay ratio, with a batch and a warm-up that a CPU can afford.
_PAPER_ON_CPU = {"learner.batch_size": 8, "replay.min_sequences": 32, "replay.capacity": 200_000}


class Case(NamedTuple):
    name: str
    function: Callable[..., Results]
    arguments: tuple[Any, ...]
    threads: int = 1
    device: str = "cpu"


def cpu_cases(seconds: float) -> Iterator[Case]:
    small_batch = {"learner.batch_size": 8, "replay.block_length": 40}
    yield Case("learner/agent57", learner.against_plain, ("agent57", small_batch, seconds))
    yield Case(
        "learner/agent57_long", learner.alone, ("agent57", {"learner.batch_size": 8}, seconds)
    )
    yield Case("learner/fast,laptop", learner.alone, ("fast,laptop", {}, seconds))
    yield Case("replay/device/ms_pacman", replay.on_device, ("ms_pacman", "agent57", seconds))
    for name, presets in (("random_coin", "small"), *((game, "fast,laptop") for game in _GAMES)):
        yield _run_case("single", name, presets, {}, 8 * seconds)
    yield _run_case("single", "ms_pacman", "agent57", _PAPER_ON_CPU, 20 * seconds)


def stack_cases(seconds: float) -> Iterator[Case]:
    """Those that need Acme, Reverb and Launchpad."""
    yield Case("acting/agent57", acting.actor_process, ("ms_pacman", "agent57", 8 * seconds))
    yield Case(
        "acting/fast,laptop", acting.actor_process, ("ms_pacman", "fast,laptop", 4 * seconds)
    )
    for game in _GAMES:
        yield Case(f"replay/reverb/{game}", replay.in_reverb, (game, "agent57", seconds / 2))
    for name, presets in (("random_coin", "small"), *((game, "fast,laptop") for game in _GAMES)):
        yield _run_case("local_mp", name, presets, {}, 8 * seconds)
        yield Case(f"run/acme_agent/{name}/{presets}", _acme_agent, (name, presets, 2 * seconds), 2)
    yield _run_case("local_mp", "ms_pacman", "agent57", _PAPER_ON_CPU, 20 * seconds)
    for actors in (1, 2):
        name = f"peer/r2d2_{actors}_actors"
        yield _run_case(
            "local_mp", "pong", "r2d2", {**_PAPER_ON_CPU, "actor.count": actors}, 20 * seconds
        )._replace(name=f"{name}/ours")
        yield Case(f"{name}/acme", _acme_r2d2, (actors, 12 * seconds))


def gpu_cases(seconds: float) -> Iterator[Case]:
    single, cores = {"run.launch": "single"}, machine.available_cores()
    yield Case(
        "gpu/learner/agent57", learner.against_plain, ("agent57", single, seconds / 2), 4, "gpu"
    )
    yield Case("gpu/emulator/ms_pacman", _emulator, ("ms_pacman", cores, seconds))
    warm_up = {"replay.min_sequences": 128, "replay.capacity": 1_000_000}
    for presets, overrides in (("agent57", warm_up), ("fast", {})):
        case = _run_case("single", "ms_pacman", presets, overrides, 14 * seconds)
        yield case._replace(name=f"gpu/{case.name}")


def _run_case(
    launch: str, name: str, presets: str, overrides: dict[str, Any], seconds: float
) -> Case:
    settings = [
        f"{key}={value}" for key, value in {**overrides, "evaluation.evaluators": 0}.items()
    ]
    arguments = ["--env", name, "--config", presets, "--launch", launch, "--set", *settings]
    return Case(f"run/{launch}/{name}/{presets}", _whole_run, (arguments, seconds), device="auto")


def _whole_run(arguments: list[str], seconds: float) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        return runs.throughput(Path(folder), arguments, seconds)


def _emulator(game: str, threads: int, seconds: float) -> Results:
    config = load_config("", {"env.name": game})
    return acting.bare_emulator(config, 64, threads, seconds, batches=2)


def _acme_agent(name: str, presets: str, seconds: float) -> Results:
    from benchmarks.acme_agent import environment_loop

    return environment_loop(name, presets, seconds)


def _acme_r2d2(actors: int, seconds: float) -> Results:
    from benchmarks.acme_r2d2 import distributed_r2d2

    return distributed_r2d2(
        load_config("r2d2", {**_PAPER_ON_CPU, "env.name": "pong"}), actors, seconds
    )


def _run(case: Case) -> Results:
    machine.prepare_process(case.device, case.threads)
    return case.function(*case.arguments)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names contain one of these")
    parser.add_argument("--seconds", type=float, default=5, help="scales every timing")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    arguments = parser.parse_args()
    on_gpu = machine.count_gpus_elsewhere() > 0
    cases = list((gpu_cases if on_gpu else cpu_cases)(arguments.seconds))
    if importlib.util.find_spec("reverb"):
        cases += stack_cases(arguments.seconds)
    for case in cases:
        if arguments.only and not any(part in case.name for part in arguments.only):
            continue
        print(case.name, flush=True)
        if not arguments.list:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results = process.submit(_run, case).result()
            rounded = json.loads(
                json.dumps(results), parse_float=lambda x: float(f"{float(x):.4g}")
            )
            print(json.dumps(rounded, indent=2), flush=True)
