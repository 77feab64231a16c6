"""Environments by their id in Gymnasium or bsuite. Each is imported only when asked for."""

import importlib
import inspect
from typing import Any

import dm_env
import gymnasium

from agent57_acme.errors import nearest

_REGISTERED_BY = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid"}

# A cell is an object, a colour and a state. The mission is text, which no network here reads.
MINIGRID_SETTINGS = {
    "env.observation_keys": ["image", "direction"],
    "env.categories": {"image": [11, 6, 3]},
}


def is_minigrid(name: str) -> bool:
    return name.startswith("gym:") and name.split(":")[-1].startswith(tuple(_REGISTERED_BY))


def make_gymnasium(name: str, seed: int, /, **options: Any) -> gymnasium.Env:
    """The seed is given at the first reset."""
    for prefix, module in _REGISTERED_BY.items():
        if name.startswith(prefix):
            importlib.import_module(module)
    return gymnasium.make(name, **{"disable_env_checker": True, **options})


def make_bsuite(name: str, seed: int, /, **options: Any) -> dm_env.Environment:
    """`catch` stands for `catch/0`. A `mapping_seed` defines the task, so it stays as it is."""
    from bsuite import bsuite, sweep

    name = name if "/" in name else f"{name}/0"
    if name not in sweep.SETTINGS:
        raise LookupError(f"bsuite has no '{name}'. {nearest(name, sweep.SETTINGS)}")
    make = bsuite.EXPERIMENT_NAME_TO_ENVIRONMENT[name.split("/")[0]]
    seeded = {"seed": seed} if "seed" in inspect.signature(make).parameters else {}
    return make(**{**sweep.SETTINGS[name], **seeded, **options})
