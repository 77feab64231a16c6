"""Writing and sampling real frames, and what they cost to hold."""

import itertools
import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import jax
import numpy as np
import psutil

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.registry import batch_factory
from agent57_acme.replay.device import DeviceReplay, ring_rows
from agent57_acme.replay.layout import block_shapes, count_bytes
from agent57_acme.replay.protocols import Block
from agent57_acme.runs.saved_replay import SavedReplay
from benchmarks.common import Results, measure, networks_for, random_sequences

_PLAYED_STEPS = 640  # Of each environment: about one episode of random play.
_WRITTEN_STEPS = 200_000
_OVERRIDES = {"replay.capacity": 2 * _WRITTEN_STEPS, "replay.min_sequences": 1, "actor.count": 1}


def in_reverb(game: str, presets: str, seconds: float) -> Results:
    from agent57_acme.acme_api.reverb_builder import Agent57Builder
    from agent57_acme.training.launchpad.channels import Broadcast

    import reverb  # isort: skip

    networks = networks_for(game, presets, {**_OVERRIDES, "actor.environments": 8})
    spawn = multiprocessing.get_context("spawn")
    here, there = spawn.Pipe()
    process = spawn.Process(target=_serve, args=(networks.config, there), daemon=True)
    process.start()
    blocks, builder = _play(networks), Agent57Builder(networks.config)
    client, server = reverb.Client(here.recv()), psutil.Process(process.pid)
    writer = builder.make_writer(client)
    memory, began = server.memory_info().rss, time.process_time()
    served = [_cpu_seconds(server)]
    for block in blocks:
        writer.write(block)
    writer.flush()
    write_seconds, grown = time.process_time() - began, server.memory_info().rss - memory
    batches = builder.make_dataset_iterator(client)
    served.append(_cpu_seconds(server))
    next(batches)
    timing = measure(lambda: next(batches), seconds)
    served.append(_cpu_seconds(server))
    weights, count = Broadcast(client, "weights"), 20
    weights.send(np.random.default_rng(0).bytes(count_bytes(networks.weight_shapes())))
    served.append(_cpu_seconds(server))
    fetching = time.process_time()
    for _ in range(count):
        Broadcast(client, "weights").poll()
    fetching, served = time.process_time() - fetching, np.diff([*served, _cpu_seconds(server)])
    process.kill()
    return {
        "server_bytes_per_step": grown / _WRITTEN_STEPS,
        "write_cpu_us_per_step": 1e6 * write_seconds / _WRITTEN_STEPS,
        "read_ms_per_batch": 1e3 * timing.wall / timing.calls,
        "read_cpu_ms_per_batch": 1e3 * timing.cpu / timing.calls,
        "server_cpu_us_per_step": 1e6 * served[0] / _WRITTEN_STEPS,
        "server_cpu_ms_per_batch": 1e3 * served[1] / timing.calls,
        "weights_megabytes": count_bytes(networks.weight_shapes()) / 1e6,
        "fetch_cpu_ms": 1e3 * fetching / count,
        "server_cpu_ms_per_fetch": 1e3 * served[3] / count,
    }


def saving_when_full(game: str, presets: str) -> Results:
    """Fills Reverb to the preset's capacity, and saves it while a writer goes on inserting."""
    from agent57_acme.acme_api.reverb_builder import Agent57Builder
    from agent57_acme.replay.reverb_files import write_reverb_replay
    from agent57_acme.replay.reverb_server import PrivateServer

    networks = networks_for(game, presets, {"actor.count": 1, "actor.environments": 8})
    config, builder, played = networks.config, Agent57Builder(networks.config), _play(networks)
    blocks = itertools.chain(played[:2], itertools.cycle(played[2:]))
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as thread:
        saved = SavedReplay(Path(name), config)
        server = PrivateServer(builder.make_replay_tables(None), save_to=saved.scratch)
        writer = builder.make_writer(server.make_client())
        for block in itertools.islice(blocks, config.replay.max_sequences // 8 + 2):
            writer.write(block)

        def save() -> None:
            with saved.replace() as folder:
                write_reverb_replay(server.make_client(), folder)

        began, cpu, waits = time.perf_counter(), time.process_time(), []
        saving = thread.submit(save)
        while not saving.done():
            before = time.perf_counter()
            writer.write(next(blocks))
            writer.flush()
            waits.append(time.perf_counter() - before)
            time.sleep(0.2)
        saving.result()
        return {
            "seconds": time.perf_counter() - began,
            "cpu_seconds": time.process_time() - cpu,
            "longest_insert_seconds": max(waits),
            "gigabytes": sum(p.stat().st_size for p in saved.path.glob("[0-9]*/*")) / 1e9,
        }


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def on_device(game: str, presets: str, seconds: float) -> Results:
    overrides = {**_OVERRIDES, "actor.environments": 8, "run.launch": "single"}
    networks = networks_for(game, presets, overrides)
    replay = DeviceReplay(networks, ring_rows(networks.config), jax.random.PRNGKey(0))
    writer, blocks = replay.make_writer(), _play(networks)
    warm_up = networks.config.replay.sequence_blocks

    def sample() -> None:
        jax.block_until_ready(replay.sample())

    for block in blocks[:warm_up]:
        writer.write(block)
    sample()
    began = time.perf_counter()
    for block in blocks[warm_up:]:
        writer.write(block)
    sample()
    write_seconds, timing = time.perf_counter() - began, measure(sample, seconds)
    timed_steps = _WRITTEN_STEPS * (len(blocks) - warm_up) / len(blocks)
    return {
        "bytes_per_step": count_bytes(block_shapes(networks)) / networks.config.replay.block_length,
        "write_us_per_step": 1e6 * write_seconds / timed_steps,
        "read_ms_per_batch": 1e3 * timing.wall / timing.calls,
    }


def _play(networks: Networks) -> list[Block]:
    """Returns `_WRITTEN_STEPS` of random play, by repeating a shorter stretch."""
    config, rng = networks.config, np.random.default_rng(0)
    size, length = config.actor.environments, config.replay.block_length
    environments = batch_factory(config.env)(size, 0, 1)
    frames = [environments.reset().observation]
    while len(frames) < _PLAYED_STEPS:
        environments.send(rng.integers(networks.spec.action_count, size=size))
        frames.append(environments.receive().observation)
    rest = random_sequences(networks, size, length)
    rest = rest._replace(core_state=rng.random(rest.core_state.shape, np.float32))
    played = [
        rest._replace(observation=part)
        for part in np.split(np.stack(frames, axis=1), _PLAYED_STEPS // length, axis=1)
    ]
    count, priority = -(-_WRITTEN_STEPS // (size * length)), np.ones(size, np.float32)
    return [
        Block(steps, priority if number + 1 >= config.replay.sequence_blocks else None)
        for number, steps in zip(range(count), itertools.cycle(played))
    ]


def _serve(config: Config, pipe: Connection) -> None:
    from agent57_acme.acme_api.reverb_builder import Agent57Builder
    from agent57_acme.replay.reverb_server import PrivateServer
    from agent57_acme.training.launchpad.channels import Broadcast

    tables = Agent57Builder(config).make_replay_tables(None)
    server = PrivateServer([*tables, Broadcast.table("weights")])
    pipe.send(server.address)
    pipe.recv()
