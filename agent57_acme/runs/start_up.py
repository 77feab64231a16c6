"""Checks a run before anything is written, and says what it will need."""

from collections.abc import Sequence

import jax

from agent57_acme.algorithm.encoder import is_image
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.spec import Spec
from agent57_acme.config import Config
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.needs import check_memory, describe_disk
from agent57_acme.runs.plan import Plan, make_plan

_SLOW_WARM_UP_STEPS = 100_000


def check_run(
    config: Config, make_batch: BatchFactory, directory: RunDirectory, elsewhere: Sequence[str] = ()
) -> tuple[Plan, Spec, list[str]]:
    """Returns the plan, the environment's spec and the lines to show at start-up.

    Raises:
        InputError: if the environment, a plug-in, a device or the memory is not to be had.
    """
    plan, environment = make_plan(config, elsewhere), make_batch(1, 0, 1)
    environment.reset()  # Its first observation must match its spec.
    environment.close()
    networks = Networks(environment.spec, plan.config)
    lines = [*_describe(plan, networks), describe_disk(networks, directory)]
    if directory.checkpoints.exists():
        lines.append(f"Resuming at {directory.checkpoints.load_progress().env_steps:,} steps.")
    return plan, environment.spec, lines


def _describe(plan: Plan, networks: Networks) -> list[str]:
    """Returns the start-up lines. Raises if the run cannot fit in memory."""
    config, replay = plan.config, plan.config.replay
    place = "GPU" if plan.learner_on_gpu else "CPU"
    name = config.env.name or "Training"
    lines = [
        f"{name}: {config.actor.count} x {config.actor.environments} environments, "
        f"learner on the {place}, {plan.cores} cores, launch {config.run.launch}.",
        check_memory(plan, networks),
    ]
    warm_up = replay.min_sequences * replay.block_length
    if not plan.learner_on_gpu and warm_up >= _SLOW_WARM_UP_STEPS:
        leaves = jax.tree.leaves(networks.spec.observations)
        size = "laptop" if any(is_image(part, config.network) for part in leaves) else "small"
        lines.append(
            f"These sizes are meant for a GPU: the first update comes after {warm_up:,} steps, and "
            f"a CPU may need hours to make progress. Add the '{size}' preset to --config."
        )
    return lines
