"""Estimates of the memory and the disk that a run will take."""

import math
import os
import shutil
from pathlib import Path

import jax
from rich.filesize import decimal

from agent57_acme import machine
from agent57_acme.algorithm.encoder import activation_count
from agent57_acme.algorithm.networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.games import published_scores
from agent57_acme.errors import InputError
from agent57_acme.replay.device import ring_rows
from agent57_acme.replay.layout import block_shapes, count_bytes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.plan import Plan

_GB = 1e9
_PROCESS_BYTES = 0.45 * _GB  # Libraries and compiled code.
_ATARI_COMPRESSION = 0.18  # Of frames in Reverb or on disk; most games do better.
_REVERB_ITEM_BYTES = 2500
_WEIGHTS_IN_A_CHECKPOINT = 4  # Online, target and Adam's two moments.


def describe_disk(networks: Networks, directory: RunDirectory) -> str:
    """Counts two copies of replay, and one more checkpoint, as there are while a save lasts."""
    run = networks.config.run
    copies = _WEIGHTS_IN_A_CHECKPOINT * (run.checkpoints_kept + 1) + 1
    needs = {directory.path: float(copies * count_bytes(networks.weight_shapes()))}
    if run.save_replay:
        place = directory.saved_replay(networks.config).path if run.replay_directory else None
        replay = 2 * ring_rows(networks.config) * _compressed_block_bytes(networks)
        needs[place or directory.path] = needs.get(place or directory.path, 0) + replay
    return " ".join(
        f"Writing to {path}, which needs up to {decimal(int(need))} of disk; "
        f"{decimal(_free_bytes(path))} is free."
        for path, need in needs.items()
    )


def _free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(filter(os.path.exists, (path, *path.parents)))).free


def check_memory(plan: Plan, networks: Networks) -> str:
    """Returns a start-up line. Raises if the run cannot fit."""
    config = plan.config
    single, length = config.run.launch == "single", config.replay.block_length
    blocks, per_block = ring_rows(config), float(count_bytes(block_shapes(networks)))
    if not single:
        per_block = _compressed_block_bytes(networks) + _REVERB_ITEM_BYTES
    learner, actors = _learner_bytes(config, networks), _actor_bytes(plan, networks)
    processes = 1 if single else 4 + plan.actors_here + plan.evaluators_here
    host = processes * _PROCESS_BYTES
    if single and plan.learner_on_gpu:
        limit = jax.local_devices()[0].memory_stats()["bytes_limit"]
        kind, rest = "GPU memory", learner + actors
    else:
        limit = machine.available_memory()
        kind, rest = "memory", host + actors + (0 if plan.learner_on_gpu else learner)
    need, replay = rest + blocks * per_block, decimal(int(blocks * per_block))
    needs = f"needs about {need / _GB:.1f} GB of {kind}, and {limit / _GB:.1f} GB is available"
    if need > limit and config.run.check_memory:
        overhead = blocks - min(config.replay.max_sequences, blocks)
        fitting = (int(0.95 * (limit - rest) / per_block) - overhead) * length
        remedy = (
            f"--set replay.capacity={_round_down(fitting)} would fit"
            if fitting >= config.replay.min_sequences * length
            else "Use fewer actors, a smaller learner.batch_size or the 'laptop' preset"
        )
        raise InputError(
            f"This run {needs}. Replay takes {replay} of it. {remedy}; "
            "--set run.check_memory=false starts it anyway."
        )
    return (
        f"Replay holds {config.replay.max_sequences:,} sequences ({config.replay.capacity:,} steps)"
        f" and will take {replay}. The run {needs}."
    )


def _compressed_block_bytes(networks: Networks) -> float:
    shapes, atari = block_shapes(networks), networks.config.env.name in published_scores()
    return count_bytes(shapes) - atari * (1 - _ATARI_COMPRESSION) * count_bytes(shapes.observation)


def _learner_bytes(config: Config, networks: Networks) -> float:
    """Weights, target, Adam and gradients; batches on their way; activations and gradients."""
    network, batch = config.network, config.learner.batch_size
    units = network.torso_width + 12 * network.lstm_width + 2 * network.head_width
    per_step = len(networks.q.names) * (
        activation_count(networks.spec.observations, network) + units
    )
    activations = 2.5 * 4 * per_step * batch * config.replay.sequence_length
    batches = 4 * batch * config.replay.sequence_blocks * count_bytes(block_shapes(networks))
    return 10 * count_bytes(networks.weight_shapes()) + batches + activations


def _actor_bytes(plan: Plan, networks: Networks) -> float:
    config = plan.config
    state = count_bytes(jax.eval_shape(lambda: networks.intrinsic.initial_state(1, {})))
    per_environment = state + 3 * count_bytes(block_shapes(networks))
    evaluation = config.evaluation
    environments = plan.actors_here * config.actor.environments
    environments += plan.evaluators_here * evaluation.episodes + evaluation.final_episodes
    copies = plan.actors_here + plan.evaluators_here
    return environments * per_environment + 4 * copies * count_bytes(networks.weight_shapes())


def _round_down(number: int) -> int:
    """Keeps two significant digits."""
    unit = 10 ** max(int(math.log10(number)) - 1, 0)
    return number // unit * unit
