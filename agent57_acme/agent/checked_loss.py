"""Checks the loss of a user's builder while JAX traces it, which costs nothing in training."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.agent_networks import Loss, Networks
from agent57_acme.algorithm.learning import learner_shapes, update
from agent57_acme.algorithm.loss import LossOutput
from agent57_acme.config import Config
from agent57_acme.environments.steps import Sequences, Step
from agent57_acme.networks.plug_in import UserCode, abstract
from agent57_acme.replay.layout import block_shapes

_RETURNS = "a scalar and a LossOutput(priority [B], metrics), as `Builder.loss` does"
_STANDARD_METRIC = re.compile("loss|(extrinsic|intrinsic|mixed)_(error|value)")
_MIN_PRIORITY = 1e-8  # Device replay takes a priority of 0 for an empty row.


def checked_loss(loss: Loss, config: Config) -> Loss:
    name = config.builder.name or getattr(loss, "__qualname__", "").rpartition(".")[0]
    code = UserCode("builder.name", name, "loss", loss, _RETURNS)

    def checked(
        online: jax.Array, target: jax.Array, steps: Step, probability: jax.Array, legal: Any
    ) -> tuple[jax.Array, LossOutput]:
        with code.blamed():
            result = loss(online, target, steps, probability, legal)
        value, output = code.parts(result, 2)
        value = code.floats("the loss", value, ())
        priority, metrics = code.parts(output, 2)
        priority = code.floats("the priorities", priority, probability.shape)
        standard = {}
        if isinstance(metrics, Mapping):
            standard = {k: v for k, v in metrics.items() if _STANDARD_METRIC.fullmatch(str(k))}
            metrics = {k: v for k, v in metrics.items() if k not in standard}
        metrics = {**code.metrics(metrics, "builder", ()), **standard, "loss": value}
        means = {key: jnp.mean(metric) for key, metric in metrics.items()}
        return value, LossOutput(jnp.maximum(priority, _MIN_PRIORITY), means)

    return checked


def try_out_loss(networks: Networks) -> None:
    """Traces an update, so that a mistake in a user's loss is found before a run starts."""
    batch, length = networks.config.learner.batch_size, networks.config.replay.sequence_length
    block = block_shapes(networks)
    stepwise = jax.tree.map(
        lambda part: jax.ShapeDtypeStruct((batch, length, *part.shape[1:]), part.dtype), block[:2]
    )
    sequences = Sequences(stepwise[0], stepwise[1], abstract(block.core_state, batch))
    probability = jax.ShapeDtypeStruct((batch,), jnp.float32)
    jax.eval_shape(
        lambda *arguments: update(networks, *arguments),
        learner_shapes(networks),
        sequences,
        probability,
    )
