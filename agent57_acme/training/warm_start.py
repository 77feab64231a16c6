"""A new run's first learner state, from the weights of another run."""

import collections
import copy
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from agent57_acme.agent.builder import make_networks
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import LearnerState, initial_learner_state
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError
from agent57_acme.runs.arrays import name_shapes, overlay
from agent57_acme.runs.checkpoints import Arrays, Progress
from agent57_acme.runs.directory import RunDirectory


class WarmStart(NamedTuple):
    state: LearnerState  # The optimisers and the counters are a new run's.
    progress: Progress
    lines: list[str]  # To show at start-up.


def warm_start(source: RunDirectory, checkpoint: str, spec: Spec, config: Config) -> WarmStart:
    """Takes each layer that has the same name and shapes in `source`. The others start anew."""
    saved = source.checkpoints.load_weights(checkpoint)
    networks = make_networks(spec, config)
    shapes = name_shapes(networks.weight_shapes())
    layers, misfits, borrowed = _by_layer(shapes), {}, dict[str, np.ndarray]()
    is_same_task = source.trained_config().env == config.env
    for layer, names in layers.items():
        if reason := _misfit(names, shapes, saved.arrays):
            misfits[layer] = reason
        elif layer.startswith("reward_scale/") and not is_same_task:
            misfits[layer] = "this task's rewards may have another size"
        else:
            borrowed |= {name: saved.arrays[name] for name in names}
    if all(layer in misfits for layer in layers if layer.startswith("q/")):
        raise InputError(
            f"No layer of the Q networks in {source.path} fits this run's. Leave out --config, so "
            "that the new run takes its network settings too."
        )
    lines = [
        f"Starting from {source.path} after {saved.progress.env_steps:,} steps: "
        f"{len(layers) - len(misfits)} of {len(layers)} parts fit.",
        *(f"  {layer} did not fit and starts anew: {why}." for layer, why in misfits.items()),
    ]
    if unused := sorted(_by_layer(saved.arrays).keys() - layers.keys()):
        lines.append(f"  This run has no place for {', '.join(unused)}.")
    first_state = jax.jit(  # It runs once, so optimising it would take longer than it saves.
        functools.partial(_first_state, networks),
        compiler_options={"xla_backend_optimization_level": 0},
    )
    state = first_state(jax.random.PRNGKey(config.run.seed), borrowed)
    # The running distance between embeddings holds only for the same novelty networks.
    same_novelty = not any(layer.startswith("intrinsic") for layer in [*misfits, *unused])
    progress = Progress(carried=saved.progress.carried if same_novelty else {})
    return WarmStart(jax.device_get(state), progress, lines)


def _first_state(networks: Networks, key: jax.Array, borrowed: Arrays) -> LearnerState:
    """Replaces `init`, so that the target network and any other copy get the arrays too."""
    borrowing: Any = copy.copy(networks)
    borrowing.init = lambda key: overlay(networks.init(key), borrowed)
    return initial_learner_state(borrowing, key)


def _by_layer(names: Iterable[str]) -> dict[str, list[str]]:
    layers = collections.defaultdict(list)
    for name in names:
        layers[name.rpartition("/")[0] or name].append(name)
    return layers


def _misfit(names: list[str], wanted: dict[str, jax.ShapeDtypeStruct], saved: Arrays) -> str:
    for name in names:
        if name not in saved:
            return "that run has none"
        if (saved[name].shape, saved[name].dtype) != (wanted[name].shape, wanted[name].dtype):
            return f"it was {list(saved[name].shape)} and is {list(wanted[name].shape)}"
    return ""
