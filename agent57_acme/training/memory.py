"""Estimates of the memory and disk that a run will take, and whether it fits."""

import collections
import math
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import jax
from rich.filesize import decimal

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.errors import InputError
from agent57_acme.networks.encoder import activation_count
from agent57_acme.replay.device import ring_rows
from agent57_acme.replay.layout import block_shapes, compressed_block_bytes, count_bytes
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine
from agent57_acme.training.plan import Plan

_GB = 1e9
_WEIGHTS_IN_A_CHECKPOINT = 4  # Online, target and Adam's two moments.
_PROCESS_BYTES = 0.45 * _GB  # Libraries and compiled code.
_FIXED_PROCESSES = 4  # Under local_mp: the launcher, replay, the coordinator and the learner.
_REVERB_ITEM_BYTES = 2500


class ReplayTooLargeError(InputError):
    """Its arguments are the message and a `replay.capacity` that would fit."""

    @property
    def capacity(self) -> int:
        return self.args[1]

    def __str__(self) -> str:
        return self.args[0]


class Estimate(NamedTuple):
    """Bytes of the memory that holds replay."""

    kind: str
    available: int
    per_block: float  # Of replay.
    rest: float


def estimate_memory(plan: Plan, networks: Networks) -> Estimate:
    actors, learner = _actor_bytes(plan, networks), _learner_bytes(networks)
    if plan.config.run.launch == "single":
        per_block, processes = float(count_bytes(block_shapes(networks))), 1
        if plan.learner_on_gpu:  # Then replay and the actors are on the GPU too.
            available = jax.local_devices()[0].memory_stats()["bytes_limit"]
            return Estimate("GPU memory", available, per_block, learner + actors)
    else:
        per_block = compressed_block_bytes(networks) + _REVERB_ITEM_BYTES
        processes = _FIXED_PROCESSES + plan.actors_here + plan.evaluators_here
    rest = processes * _PROCESS_BYTES + actors + (0 if plan.learner_on_gpu else learner)
    return Estimate("memory", machine.available_memory(), per_block, rest)


def check_memory(config: Config, estimate: Estimate) -> str:
    """Returns a start-up line. Raises if the run cannot fit."""
    replay_bytes = ring_rows(config) * estimate.per_block
    need, replay = estimate.rest + replay_bytes, decimal(int(replay_bytes))
    needs = (
        f"needs about {need / _GB:.1f} GB of {estimate.kind}, "
        f"and {estimate.available / _GB:.1f} GB is available"
    )
    if need > estimate.available and config.run.check_memory:
        capacity = _fitting_capacity(config, estimate)
        remedy = "Use fewer actors, a smaller learner.batch_size or the 'laptop' preset"
        if capacity:
            remedy = f"--set replay.capacity={capacity} would fit"
        message = (
            f"This run {needs}. Replay takes {replay} of it. {remedy}; "
            "--set run.check_memory=false starts it anyway."
        )
        raise ReplayTooLargeError(message, capacity) if capacity else InputError(message)
    return (
        f"Replay holds {config.replay.max_sequences:,} sequences ({config.replay.capacity:,} steps)"
        f" and will take {replay}. The run {needs}."
    )


def _fitting_capacity(config: Config, estimate: Estimate) -> int | None:
    replay = config.replay
    fitting_blocks = int(0.95 * (estimate.available - estimate.rest) / estimate.per_block)
    sequences = fitting_blocks - max(ring_rows(config) - replay.max_sequences, 0)
    if sequences < replay.min_sequences:
        return None
    return max(
        _round_down(sequences * replay.block_length), replay.min_sequences * replay.block_length
    )


def _learner_bytes(networks: Networks) -> float:
    """Adds up the weights with their optimiser, the batches in transit, and the activations."""
    config = networks.config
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


def describe_disk(networks: Networks, directory: RunDirectory) -> str:
    """Returns a start-up line. During a save there is an extra checkpoint and copy of replay."""
    config, run = networks.config, networks.config.run
    copies = _WEIGHTS_IN_A_CHECKPOINT * (run.checkpoints_kept + 1) + 1  # The last is the best.
    needs: dict[Path, float] = collections.defaultdict(float)
    needs[directory.path] += copies * count_bytes(networks.weight_shapes())
    if run.save_replay:
        place = directory.path / Path(run.replay_directory).expanduser()
        needs[place] += 2 * ring_rows(config) * compressed_block_bytes(networks)
    return " ".join(
        f"Writing to {path}, which needs up to {decimal(int(need))} of disk; "
        f"{decimal(_free_bytes(path))} is free."
        for path, need in needs.items()
    )


def _free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(filter(os.path.exists, (path, *path.parents)))).free
