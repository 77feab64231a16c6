"""Environments by their id in Gymnasium, bsuite or gymnax. Each is imported only when asked for."""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import dm_env
import gymnasium
from gymnasium.envs.registration import EnvSpec

from agent57_acme.errors import nearest

_MINIGRID_KEYS = ["image", "direction"]
_MINIGRID_CATEGORIES = {"image": [11, 6, 3]}  # A cell is an object, a colour and a state.
# In these tasks, the mission says what cannot be seen.
_NEED_THEIR_MISSION = (
    "BabyAI-",
    *(f"MiniGrid-{task}-" for task in ("Fetch", "GoToDoor", "GoToObject", "LockedRoom", "PutNear")),
)

CRAFTER_IDS = {"CrafterReward-v1": True, "CrafterNoReward-v1": False}  # Whether it has rewards.
_PACKAGES = {
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "MinAtar/": "minatar",
    "CrafterReward-": "crafter",
    "CrafterNoReward-": "crafter",
}


def package_of(gymnasium_id: str) -> str | None:
    """Returns the package of a suite whose ids need no `package:` in front."""
    return next((_PACKAGES[start] for start in _PACKAGES if gymnasium_id.startswith(start)), None)


def stock_settings(name: str) -> dict[str, Any]:
    """Returns the settings that an environment gets unless one of them is given."""
    gymnasium_id = name.split(":")[-1]
    if not name.startswith("gym:") or package_of(gymnasium_id) != "minigrid":
        return {}
    keys = _MINIGRID_KEYS + ["mission"] * gymnasium_id.startswith(_NEED_THEIR_MISSION)
    return {"env.observation_keys": keys, "env.categories": _MINIGRID_CATEGORIES}


def gymnasium_maker(name: str) -> Callable[..., gymnasium.Env]:
    """Includes the registry's entry, since a worker lacks ids that the user's script registered."""
    return functools.partial(make_gymnasium, gymnasium.registry.get(name, name))


def make_gymnasium(name: str | EnvSpec, seed: int, /, **options: Any) -> gymnasium.Env:
    """The seed is given at the first reset."""
    if isinstance(name, str) and name not in gymnasium.registry and (package := package_of(name)):
        _register(package)
    if str(getattr(name, "id", name)).startswith("BabyAI-"):  # It prints each rejected layout.
        vars(_import("minigrid.envs.babyai.core.roomgrid_level"))["print"] = lambda *words: None
    return gymnasium.make(name, **{"disable_env_checker": True, **options})


def make_bsuite(name: str, seed: int, /, **options: Any) -> dm_env.Environment:
    """`catch` stands for `catch/0`. A `mapping_seed` defines the task, so it stays as it is."""
    from bsuite import bsuite, sweep

    name = name if "/" in name else f"{name}/0"
    if name not in sweep.SETTINGS:
        raise LookupError(f"bsuite has no '{name}'. {nearest(name, sweep.SETTINGS)}".strip())
    make = bsuite.EXPERIMENT_NAME_TO_ENVIRONMENT[name.split("/")[0]]
    seeded = {"seed": seed} if "seed" in inspect.signature(make).parameters else {}
    return make(**{**sweep.SETTINGS[name], **seeded, **options})


def make_gymnax(name: str, seed: int, /, **options: Any) -> tuple[Any, Any]:
    """Options go to the environment's parameters if it has them, and else to its constructor."""
    gymnax = _import("gymnax")
    if name not in gymnax.registered_envs:
        raise LookupError(f"gymnax has no '{name}'. {nearest(name, gymnax.registered_envs)}")
    fields = {field.name for field in dataclasses.fields(gymnax.make(name)[1])}
    environment, params = gymnax.make(name, **{k: options[k] for k in options.keys() - fields})
    return environment, params.replace(**{k: options[k] for k in options.keys() & fields})


def _register(package: str) -> None:
    _import(package)  # MiniGrid registers its ids as it is imported.
    if package == "minatar" and "MinAtar/Breakout-v0" not in gymnasium.registry:
        importlib.import_module("minatar.gym").register_envs()
    if package == "crafter":
        entry_point = f"{__package__}.crafter_game:CrafterGame"
        for name in CRAFTER_IDS.keys() - gymnasium.registry.keys():
            gymnasium.register(name, entry_point, kwargs={"reward": CRAFTER_IDS[name]})


def _import(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}. Run `pip install {package}`") from error
