"""Checks a run before anything is written, and says what it will need."""

from typing import NamedTuple

import jax
import numpy as np
from dm_env import specs

from agent57_acme import compat
from agent57_acme.agent.builder import Builder, load_builder
from agent57_acme.agent.checked_loss import try_out_loss
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import Config
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.spec import Spec, field_name, parts_by_path
from agent57_acme.errors import InputError
from agent57_acme.networks.encoder import (
    has_images,
    is_byte_image,
    is_categorical,
    is_cell_grid,
    is_image,
)
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine
from agent57_acme.system.children import call_in_child
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.training.cluster.file import Cluster
from agent57_acme.training.cluster.host_checks import check_hosts
from agent57_acme.training.memory import check_memory, describe_disk, estimate_memory
from agent57_acme.training.monitoring.weights_and_biases import check_wandb
from agent57_acme.training.plan import Plan, make_plan
from agent57_acme.training.stalls import probe_watched

_SLOW_WARM_UP_STEPS = 100_000
_FOR_ACME_LOOPS = ("make_actor", "make_adder")  # Methods of `Agent57Builder`.
_FOR_REVERB = ("make_replay_tables", "make_dataset_iterator", "make_writer")


class CheckedRun(NamedTuple):
    plan: Plan
    spec: Spec  # The environment's.
    lines: list[str]  # To show at start-up.


def check_launch(config: Config, directory: RunDirectory, cluster: Cluster | None) -> CheckedRun:
    """Checks the run on every host. Under local_mp this process stays off JAX, so it can fork."""
    is_single, elsewhere = config.run.launch == "single", []
    if cluster and is_single:
        raise InputError("--cluster needs --launch local_mp, since 'single' is one process.")
    if cluster:
        config = cluster.apply(config)
        elsewhere = [name for nodes in cluster.nodes() for name in nodes]

    def check_here(device: str) -> CheckedRun:
        machine.prepare_process(device, machine.available_cores())
        return check_run(make_plan(config, elsewhere), directory)

    if is_single:
        with ending_with_this_process():
            return check_here(config.learner.device)
    compat.require_stack()
    run = call_in_child(check_here, "cpu")
    if cluster:
        resuming = directory.checkpoints.exists()
        run.lines.extend(check_hosts(cluster, run.plan.config, run.spec, resuming))
    return run


def check_run(
    plan: Plan, directory: RunDirectory, make_batch: BatchFactory | None = None
) -> CheckedRun:
    """Raises `InputError` if the environment or a plug-in fails, or if memory is short."""
    config, place = plan.config, "GPU" if plan.learner_on_gpu else "CPU"
    check_wandb(config)
    if config.learner.device == "cpu" and jax.default_backend() != "cpu":
        raise InputError(
            "learner.device is 'cpu', but JAX already uses a GPU in this process. Set "
            "JAX_PLATFORMS=cpu before Python starts."
        )
    spec, notes = probe_watched(config, make_batch)
    builder = load_builder(config)
    networks = builder.make_networks(spec)
    if builder.overrides("loss"):
        try_out_loss(networks)
    lines = [
        f"{config.env.name or 'Training'}: {config.actor.count} x {config.actor.environments} "
        f"environments, learner on the {place}, {plan.cores} cores, launch {config.run.launch}.",
        *describe_inputs(networks),
        *notes,
        *_describe_builder(builder),
        check_memory(config, estimate_memory(plan, networks)),
    ]
    warm_up = config.replay.min_sequences * config.replay.block_length
    if not plan.learner_on_gpu and warm_up >= _SLOW_WARM_UP_STEPS:
        size = "laptop" if has_images(networks.spec.observations, config.network) else "small"
        lines.append(
            f"These sizes are meant for a GPU: the first update comes after {warm_up:,} steps, and "
            f"a CPU may need hours to make progress. Add the '{size}' preset to --config."
        )
    lines.append(describe_disk(networks, directory))
    return CheckedRun(plan, networks.spec, lines)


def _describe_builder(builder: Builder) -> list[str]:
    config = builder.config
    lines = [f"The builder is {config.builder.name}."] if config.builder.name else []
    unused = [*_FOR_ACME_LOOPS, *(_FOR_REVERB if config.run.launch == "single" else ())]
    if ignored := list(filter(builder.overrides, unused)):
        lines.append(
            f"Warning: launch {config.run.launch} never calls the builder's {', '.join(ignored)}. "
            "Every actor comes from make_batched_actor, and every learner from make_learner."
        )
    return lines


def describe_inputs(networks: Networks) -> list[str]:
    """Says how each part of the observation reaches the network."""
    spec = networks.spec
    return [
        f"The network chooses among {spec.action_count} actions, and sees:",
        *(
            f"  {field_name(path)} {part.dtype}{list(part.shape)}: {_treatment(part, networks)}"
            for path, part in parts_by_path(spec.observations).items()
        ),
    ]


def _treatment(part: specs.Array, networks: Networks) -> str:
    network = networks.config.network
    if network.torso:
        return f"into {network.torso}"
    route = "into the convolutions" if is_image(part, network) else "into the MLP"
    if is_byte_image(part, network):
        return f"divided by 255{', less the mean frame' * network.subtract_background}, {route}"
    cells = f"each cell embedded in {network.cell_width} numbers, " * is_cell_grid(part, network)
    if cells and is_categorical(part):
        return cells + route
    values = ["one-hot"] * is_categorical(part) + ["standardised"] * network.standardise_inputs
    unchanged = "divided by 255" if part.dtype == np.uint8 else "as it is"
    return f"{' and '.join(values) or unchanged}, {cells}{route}"
