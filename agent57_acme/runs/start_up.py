"""Checks a run before anything is written, and says what it will need."""

from collections.abc import Callable
from typing import NamedTuple

import jax

from agent57_acme.algorithm.encoder import is_image
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.spec import Spec
from agent57_acme.environments.batch import BatchFactory, probe_spec
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.disk import describe_disk
from agent57_acme.runs.memory import Estimate, check_memory
from agent57_acme.runs.plan import Plan

_SLOW_WARM_UP_STEPS = 100_000


class CheckedRun(NamedTuple):
    plan: Plan
    spec: Spec  # The environment's.
    lines: list[str]  # To show at start-up.


def check_run(
    plan: Plan,
    make_batch: BatchFactory,
    directory: RunDirectory,
    estimate_memory: Callable[[Plan, Networks], Estimate],
) -> CheckedRun:
    """Raises `InputError` if the environment, a plug-in or the memory is not to be had."""
    config, place = plan.config, "GPU" if plan.learner_on_gpu else "CPU"
    networks = Networks(probe_spec(make_batch), config)
    lines = [
        f"{config.env.name or 'Training'}: {config.actor.count} x {config.actor.environments} "
        f"environments, learner on the {place}, {plan.cores} cores, launch {config.run.launch}.",
        check_memory(config, estimate_memory(plan, networks)),
    ]
    warm_up = config.replay.min_sequences * config.replay.block_length
    if not plan.learner_on_gpu and warm_up >= _SLOW_WARM_UP_STEPS:
        lines.append(
            f"These sizes are meant for a GPU: the first update comes after {warm_up:,} steps, and "
            f"a CPU may need hours to make progress. Add the '{_cpu_preset(networks)}' preset to "
            "--config."
        )
    lines.append(describe_disk(networks, directory))
    if directory.checkpoints.exists():
        lines.append(f"Resuming at {directory.checkpoints.load_progress().env_steps:,} steps.")
    return CheckedRun(plan, networks.spec, lines)


def _cpu_preset(networks: Networks) -> str:
    parts = jax.tree.leaves(networks.spec.observations)
    return "laptop" if any(is_image(part, networks.config.network) for part in parts) else "small"
