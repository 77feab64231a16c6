"""The first layers of every network: the built-in encoder, or a researcher's own."""

from collections.abc import Callable
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Metrics, Tree
from agent57_acme.networks.encoder import compute_dtype, encode
from agent57_acme.networks.plug_in import UserCode, abstract, describe, is_real
from agent57_acme.system.importing import import_function

_RETURNS = (
    "a function from observations [N, ...] to features [N, ...], or to those and a dict of metrics"
)
_BUILT_IN_REWARDS_METRICS = (
    *("episodic_novelty", "lifelong_novelty", "new_share"),
    *("action_loss", "action_accuracy", "rnd_error"),
)


def torso(observation: Tree, spec: Spec, config: Config) -> tuple[jax.Array, Metrics]:
    """Turns [N, ...] into features [N, F] and metrics. Call it inside `hk.transform`."""
    network = config.network
    if not network.torso:
        return encode(observation, spec.observations, network), {}
    code, count = torso_code(config), len(jax.tree.leaves(observation)[0])
    with code.blamed():
        output = code.function(spec, config, **network.torso_options)(observation)
    features, metrics = output if isinstance(output, tuple) and len(output) == 2 else (output, {})
    if not is_real(features) or jnp.shape(features)[:1] != (count,) or not jnp.size(features):
        raise code.refusal(f"gave {describe(features)} as the features of N = {count} observations")
    features = jnp.reshape(features, (count, -1)).astype(compute_dtype(network))
    return features, code.metrics(metrics, "torso", _BUILT_IN_REWARDS_METRICS)


def torso_code(config: Config) -> UserCode:
    name = config.network.torso
    return UserCode("network.torso", name, name.partition(":")[2], import_function(name), _RETURNS)


def try_out_torso(spec: Spec, config: Config, view: Callable[[Tree], Tree]) -> list[str]:
    """Traces a plug-in torso and its gradient, and returns the names of its metrics."""
    code = torso_code(config)
    network: Any = hk.without_apply_rng(hk.transform(lambda x: torso(x, spec, config)))

    def trace(key: jax.Array, one: Tree, several: Tree) -> Metrics:
        params = network.init(key, one)
        width = network.apply(params, view(one))[0].shape[1]
        features, backward, metrics = jax.vjp(
            lambda params: network.apply(params, view(several)), params, has_aux=True
        )
        if features.shape[1] != width:
            raise code.refusal(f"gave {width} features for N = 1, but {features.shape[1]} for 2")
        backward(features)
        return metrics

    examples = (abstract(spec.blank_observation(), count) for count in (1, 2))
    with code.blamed():
        return list(jax.eval_shape(trace, jax.ShapeDtypeStruct((2,), jnp.uint32), *examples))
