"""The optimisers of the Q networks and of the intrinsic reward's networks."""

import functools
import math

import jax
import jax.numpy as jnp
import optax

from agent57_acme.config.schema import Config, LearnerConfig
from agent57_acme.environments.steps import Array, Metrics, Tree
from agent57_acme.networks.q_network import QParams

_MUON_MIN_SIDE = 64  # Smaller matrices, such as the output layer, do better with Adam.


def q_optimiser(config: LearnerConfig) -> optax.GradientTransformation:
    schedule = functools.partial(learning_rate, config)
    if not config.muon_step:
        return optax.adam(schedule, eps=config.adam_epsilon)
    return optax.contrib.muon(
        lambda updates: config.muon_step * schedule(updates),
        adam_learning_rate=schedule,
        ns_steps=4,
        beta=0.9,
        consistent_rms=0.2,  # Steps then have the size of Adam's at the same rate.
        eps=config.adam_epsilon,
        muon_weight_dimension_numbers=_hidden_matrices,
    )


def intrinsic_optimiser(config: Config) -> optax.GradientTransformation:
    intrinsic, epsilon = config.intrinsic, config.learner.adam_epsilon
    adam = optax.adam(intrinsic.learning_rate, eps=epsilon)
    if intrinsic.weight_decay:
        adam = optax.adamw(
            intrinsic.learning_rate, eps=epsilon, weight_decay=intrinsic.weight_decay
        )
    return optax.chain(optax.add_decayed_weights(intrinsic.l2_weight), adam)


def learning_rate(config: LearnerConfig, updates: Array) -> jax.Array:
    """Falls as 1 / (1 + updates / halving), to a tenth. It needs no budget to be known."""
    halvings = updates / (config.learning_rate_halving or math.inf)
    return config.learning_rate * jnp.maximum(1 / (1 + halvings), 0.1)


def clip_each_network(gradients: QParams, max_norm: float) -> tuple[QParams, Metrics]:
    """Clips separately, so that intrinsic errors cannot scale the extrinsic update."""
    clip = optax.clip_by_global_norm(max_norm)
    clipped = {name: clip.update(part, optax.EmptyState())[0] for name, part in gradients.items()}
    return clipped, {f"{name}_gradient": optax.tree.norm(part) for name, part in gradients.items()}


def _hidden_matrices(params: Tree) -> Tree:
    def dimensions(path: tuple[object, ...], weight: Array) -> object:
        is_output = "arm_values" in jax.tree_util.keystr(path)
        is_large = weight.ndim == 2 and min(weight.shape) >= _MUON_MIN_SIDE
        return optax.contrib.MuonDimensionNumbers() if is_large and not is_output else None

    return jax.tree.map_with_path(dimensions, params)
