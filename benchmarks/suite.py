"""Times acting, learning, replay and whole runs. Each case gets a fresh process.

With no names it runs every case that this machine can.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from agent57_acme.environments.atari.games import published_scores
from agent57_acme.system import machine
from benchmarks.common import Results

_GAMES = ("pong", "ms_pacman", "seaquest")
_TASKS = (("random_coin", "small"), *((game, "fast,laptop") for game in _GAMES))
# The paper's networks and replay ratio, with a batch and a warm-up that a CPU can afford.
_PAPER_ON_CPU = {
    "learner.device": "cpu",
    "learner.batch_size": 8,
    "replay.min_sequences": 32,
    "replay.capacity": 200_000,
}


class Case(NamedTuple):
    name: str
    function: str  # As module.function, so that only its own process imports it.
    arguments: tuple[Any, ...]
    threads: int = 1
    device: str = "cpu"


def cpu_cases(seconds: float) -> Iterator[Case]:
    short = {"learner.batch_size": 8, "replay.block_length": 40}
    yield Case("learner/agent57/plain", "learner.against_plain", ("agent57", short, seconds))
    yield Case("learner/agent57/alone", "learner.alone", ("agent57", _PAPER_ON_CPU, seconds))
    yield Case("learner/fast,laptop", "learner.alone", ("fast,laptop", {}, seconds))
    for name in ("random_coin", "bsuite:catch", "gym:CartPole-v1", "gym:MiniGrid-DoorKey-5x5-v0"):
        yield Case(f"environment/{name}", "python_environment.overhead", (name, seconds / 2))
    yield Case("environment/workers", "workers.speed_up", (seconds,))
    large = {"side": 15, "max_steps": 225}
    for name, options in (("10", {}), ("15", large), ("15_inset", large | {"inset": 2})):
        yield Case(f"dithering/key_door_{name}", "dithering.goals_by_chance", (options, 10_000))
    kills = round(6 * seconds)
    yield Case("faults/single", "faults.kill_at_random", (["--launch", "single"], kills, 0))
    emulator = ("ms_pacman", 64, machine.available_cores(), seconds, 2)
    yield Case("emulator", "acting.bare_emulator", emulator)
    for preset in ("agent57", "fast"):
        for name, shape in (("vector", (8,)), ("frames", (84, 84, 1))):
            arguments = (preset, shape, int(400 * seconds))
            yield Case(f"host_time/{preset}/{name}", "host_time.per_step", arguments)
    for presets in ("agent57", "fast,laptop"):
        yield Case(f"saving/checksums/{presets}", "saving.checksum_cost", ("pong", presets, 21))
    yield Case("replay/device", "replay.on_device", ("ms_pacman", "agent57", seconds / 2))
    for name, presets in _TASKS:
        yield _run_case(f"run/single/{name}", name, presets, {"run.launch": "single"}, 2 * seconds)


def stack_cases(seconds: float) -> Iterator[Case]:
    """Those that need Acme, Reverb and Launchpad."""
    for presets in ("agent57", "fast,laptop"):
        yield Case(f"acting/{presets}", "acting.actor_process", ("ms_pacman", presets, 8 * seconds))
    for game in _GAMES:
        yield Case(f"replay/reverb/{game}", "replay.in_reverb", (game, "agent57", seconds / 2))
    cores = machine.available_cores()
    for name, presets in _TASKS:
        yield _run_case(f"run/local_mp/{name}", name, presets, {}, 2 * seconds)
        arguments = (name, presets, {}, 2 * seconds)
        yield Case(f"run/acme_agent/{name}", "acme_agent.ours", arguments, cores)
    for name, presets, sizes in (
        ("random_coin", "r2d2,small", {}),
        ("pong", "r2d2", _PAPER_ON_CPU),
    ):
        for side in ("ours", "acmes"):
            arguments = (name, presets, sizes, 4 * seconds)
            yield Case(f"loop/{name}/{side}", f"acme_agent.{side}", arguments, cores)
    yield Case("saving/full_replay", "replay.saving_when_full", ("ms_pacman", "agent57"))
    kills, launch = round(10 * seconds), ["--actors", "2", "--set", "run.max_restarts=50"]
    yield Case("faults/local_mp", "faults.kill_at_random", (launch, kills, 0))
    for (name, presets), capacity in ((_TASKS[0], 100_000), (_TASKS[2], 20_000)):
        soak = _train_arguments(name, presets, {"run.checkpoint_seconds": 20})
        yield Case(f"soak/{name}", "soak.turnovers", (soak, capacity, 6 * seconds))
    light = {"run.checkpoint_seconds": 20, "env.workers": 0, "replay.samples_per_insert": 0.25}
    light["evaluation.max_steps"] = 100  # So that many evaluations come and go.
    soak = _train_arguments("benchmarks.slow_game:SlowGame", "fast,laptop", light)
    yield Case("soak/slow_game", "soak.turnovers", (soak, 20_000, 6 * seconds))
    paper = _PAPER_ON_CPU | {"learner.batch_size": 64, "replay.min_sequences": 64}
    yield Case("saving/paper", "soak.saving", (_train_arguments("ms_pacman", "agent57", paper), 1))
    yield _run_case("paper/agent57", "ms_pacman", "agent57", _PAPER_ON_CPU, 10 * seconds)
    for actors in (1, 2):
        settings, name = {**_PAPER_ON_CPU, "actor.count": actors}, f"paper/r2d2/{actors}_actors"
        yield _run_case(f"{name}/ours", "pong", "r2d2", settings, 8 * seconds)
        yield Case(f"{name}/acme", "acme_r2d2.distributed_r2d2", ("pong", settings, 8 * seconds))


def gpu_cases(seconds: float) -> Iterator[Case]:
    single, cores = {"run.launch": "single", "learner.device": "gpu"}, machine.available_cores()
    yield Case("gpu/learner", "learner.against_plain", ("agent57", single, seconds / 2), 4, "gpu")
    yield Case("gpu/replay", "replay.on_device", ("ms_pacman", "agent57", seconds / 2), 4, "gpu")
    yield Case("gpu/emulator", "acting.bare_emulator", ("ms_pacman", 64, cores, seconds, 2))
    settings = {**single, "replay.min_sequences": 128, "evaluation.evaluators": 0}
    for preset in ("agent57", "fast"):
        run = ("ms_pacman", _train_arguments("ms_pacman", preset, settings), 2 * seconds)
        yield Case(f"gpu/run/{preset}", "acting.single_beside_emulator", run)
    goals = {game: published_scores()[game].human for game in ("pong", "boxing", "freeway")}
    goals |= {"breakout": published_scores()["breakout"].human, "montezuma_revenge": 2500}
    for game, score in goals.items():
        arguments = (_train_arguments(game, "fast", single), score, 10 if score > 1000 else 5)
        yield Case(f"gpu/score/{game}", "learning.time_to_score", arguments)
    sticky = _train_arguments("pong", "fast", {**single, "env.sticky_actions": 0.25})
    yield Case("gpu/score/sticky_pong", "learning.time_to_score", (sticky, goals["pong"], 5))


def _train_arguments(environment: str, presets: str, settings: dict[str, Any]) -> list[str]:
    assignments = [f"{key}={value}" for key, value in settings.items()]
    return ["--env", environment, "--config", presets, "--set", *assignments]


def _run_case(
    name: str, environment: str, presets: str, settings: dict[str, Any], seconds: float
) -> Case:
    arguments = _train_arguments(environment, presets, {**settings, "evaluation.evaluators": 0})
    return Case(name, "runs.throughput", (arguments, seconds))


def _run(case: Case) -> Results:
    machine.prepare_process(case.device, case.threads)
    module, function = case.function.split(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*case.arguments)


def _run_and_print(case: Case) -> bool:
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results = process.submit(_run, case).result()
    except Exception:  # The other cases still deserve their turn.
        traceback.print_exc()
        return False
    rounded = json.loads(json.dumps(results), parse_float=lambda x: float(f"{float(x):.4g}"))
    print(json.dumps(rounded, indent=2), flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names contain one of these")
    parser.add_argument("--seconds", type=float, default=5, help="scales every timing")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    arguments = parser.parse_args()
    cases = list((gpu_cases if machine.count_gpus_elsewhere() else cpu_cases)(arguments.seconds))
    if importlib.util.find_spec("reverb"):
        cases += stack_cases(arguments.seconds)
    cases = [case for case in cases if any(part in case.name for part in arguments.only or [""])]
    if not cases:
        parser.error("no such case on this machine; --list names them, and gpu/ needs a GPU")
    passed = True
    for case in cases:
        print(case.name, flush=True)
        passed &= arguments.list or _run_and_print(case)
    sys.exit(not passed)
