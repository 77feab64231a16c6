"""The first layers of every network: the built-in encoder, or a researcher's own."""

import jax

from agent57_acme.algorithm.encoder import compute_dtype, encode
from agent57_acme.algorithm.intrinsic import Metrics
from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config import Config
from agent57_acme.errors import InputError
from agent57_acme.importing import import_function


def torso(observation: Tree, spec: Spec, config: Config) -> tuple[jax.Array, Metrics]:
    """Turns [N, ...] into features [N, F] and metrics. Call it inside `hk.transform`."""
    network = config.network
    if not network.torso:
        return encode(observation, spec.observations, network), {}
    make = import_function(network.torso)
    try:
        output = make(spec, config, **network.torso_options)(observation)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise InputError(f"network.torso '{network.torso}' failed: {problem}") from error
    features, metrics = output if isinstance(output, tuple) and len(output) == 2 else (output, {})
    count = len(jax.tree.leaves(observation)[0])
    if getattr(features, "shape", ())[:1] != (count,) or not isinstance(metrics, dict):
        raise InputError(
            f"network.torso '{network.torso}' must return features [N, ...], or those and a dict "
            f"of metrics, but for N = {count} it gave {output!r}."
        )
    return features.reshape(count, -1).astype(compute_dtype(network)), metrics
