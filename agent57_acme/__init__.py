"""Agent57, NGU, RND and R2D2 on JAX, Acme, Reverb and Launchpad.

Names load on first use, so importing the package costs nothing and needs no TensorFlow.
"""

import importlib

__version__ = "0.4.0"

_HOMES = {
    "Agent57": "acme_api.agent",
    "Agent57Builder": "acme_api.reverb_builder",
    "Builder": "agent.builder",
    "Config": "config",
    "Encoder": "algorithm.novelty.embedding",
    "ExperimentBuilder": "acme_api.experiments",
    "InputError": "errors",
    "IntrinsicReward": "algorithm.intrinsic",
    "action_loss": "algorithm.novelty.ngu",
    "load_config": "config",
    "load_policy": "runs.policy",
    "make_environment": "environments.single_environment",
    "make_networks": "agent.builder",
    "make_program": "api.program",
    "Run": "api.training",
    "train": "api.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
