"""Acting beside the bare emulator, on one core's worth of threads."""

import itertools
import multiprocessing
import time
from multiprocessing.connection import Connection
from typing import Any

import jax
import numpy as np

from agent57_acme.agent.builder import StartingPoint
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.vector import make_emulator
from agent57_acme.environments.registry import batch_factory
from agent57_acme.system import machine
from benchmarks import runs
from benchmarks.common import Results, measure, networks_for

_OVERRIDES = {"actor.count": 1, "replay.capacity": 100_000, "replay.min_sequences": 1}


def bare_emulator(game: str, size: int, threads: int, seconds: float, batches: int = 1) -> Results:
    """Steps ALE with random actions. Several batches keep its threads busy while one is read."""
    emulators = [make_emulator(game, EnvConfig(), size, threads) for _ in range(batches)]
    rng = np.random.default_rng(0)

    def send(emulator: Any) -> None:
        emulator.send(rng.integers(emulator.single_action_space.n, size=size))

    for emulator in emulators:
        emulator.reset(seed=0)
        send(emulator)
    turns = itertools.cycle(emulators)

    def step() -> None:
        emulator = next(turns)
        emulator.recv()
        send(emulator)

    timing = measure(step, seconds)
    steps = timing.calls * size
    return {"steps_per_second": steps / timing.wall, "steps_per_cpu_second": steps / timing.cpu}


def single_beside_emulator(game: str, arguments: list[str], seconds: float) -> Results:
    """Times a whole run, and then the emulator alone with every core and two batches of 64."""
    run = runs.throughput(arguments, seconds)
    emulator = bare_emulator(game, 64, machine.available_cores(), seconds / 2, batches=2)
    return {
        "share_of_emulator": run["steps_per_second"] / emulator["steps_per_second"],
        "emulator_steps_per_second": emulator["steps_per_second"],
        **run,
    }


def actor_process(game: str, presets: str, seconds: float) -> Results:
    """This process is an actor as Launchpad runs it. Another serves replay and new weights."""
    from agent57_acme.acme_api.reverb_builder import Agent57Builder
    from agent57_acme.training.launchpad.weights import WeightSubscriber

    import reverb  # isort: skip

    spawn = multiprocessing.get_context("spawn")
    here, there = spawn.Pipe()
    server = spawn.Process(target=_serve, args=(game, presets, there), daemon=True)
    server.start()
    networks = networks_for(game, presets, _OVERRIDES)
    config, builder = networks.config, Agent57Builder(networks.config)
    size = config.actor.environments
    client = reverb.Client(here.recv())
    weights, writer = WeightSubscriber(client, networks), builder.make_writer(client)
    make_batch, start = batch_factory(config.env), StartingPoint(0, {}, {})
    rollout = builder.start_actor(networks, 0, make_batch, 1, weights, writer, start)
    actor = rollout.actor

    def step() -> None:
        rollout.observe()
        rollout.act()

    for _ in range(config.replay.sequence_length + 1):  # Compiles the priorities too.
        step()
    actor.take_report()
    timing = measure(step, seconds)
    report = actor.take_report()
    server.kill()
    rate = report.env_steps / timing.cpu
    emulator = bare_emulator(game, size, 1, seconds / 4)["steps_per_cpu_second"]
    return {
        "steps_per_cpu_second": rate,
        "emulator_steps_per_cpu_second": emulator,
        "share_of_emulator": rate / emulator,
        "episodes_finished": len(report.episodes),
        **{f"time/{name}": spent / timing.wall for name, spent in report.seconds.items()},
    }


def _serve(game: str, presets: str, pipe: Connection) -> None:
    from agent57_acme.acme_api.reverb_builder import Agent57Builder
    from agent57_acme.replay.reverb_server import PrivateServer
    from agent57_acme.training.launchpad.channels import Broadcast
    from agent57_acme.training.launchpad.weights import WEIGHTS_TABLE, WeightPublisher

    machine.prepare_process("cpu", 1)
    networks = networks_for(game, presets, _OVERRIDES)
    tables = Agent57Builder(networks.config).make_replay_tables(networks.spec)
    server = PrivateServer([*tables, Broadcast.table(WEIGHTS_TABLE)])
    weights = jax.jit(networks.init)(jax.random.PRNGKey(0))
    publisher = WeightPublisher(server.make_client(), networks)
    pipe.send(server.address)
    while True:
        publisher.offer(lambda: weights)
        time.sleep(0.1)
