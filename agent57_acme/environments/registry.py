"""From an environment's name to a factory of batches. A new built-in task is a line in `TASKS`."""

import functools
from collections.abc import Callable

from agent57_acme.config.loading import replace
from agent57_acme.config.schema import Config, EnvConfig
from agent57_acme.environments.atari import AtariBatch
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.disco_maze import DiscoMaze
from agent57_acme.environments.games import find_game, is_atari, published_scores
from agent57_acme.environments.key_door import KeyDoor
from agent57_acme.environments.python_batch import PythonBatch
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.environments.slalom import Slalom
from agent57_acme.environments.suites import (
    MINIGRID_SETTINGS,
    is_minigrid,
    make_bsuite,
    make_gymnasium,
)
from agent57_acme.errors import InputError, nearest
from agent57_acme.importing import import_function

TASKS: dict[str, Callable[..., object]] = {
    "random_coin": RandomCoin,
    "disco_maze": DiscoMaze,
    "key_door": KeyDoor,
    "slalom": Slalom,
}
_SUITES: dict[str, Callable[..., object]] = {"gym": make_gymnasium, "bsuite": make_bsuite}


def with_canonical_name(config: Config) -> Config:
    """Returns `config` with its environment spelt and set up as the run directory records it."""
    name, given = _canonical_name(config.env.name), config.flat()
    stock = is_minigrid(name) and not any(given[setting] for setting in MINIGRID_SETTINGS)
    return replace(config, {"env.name": name, **(MINIGRID_SETTINGS if stock else {})})


def _canonical_name(name: str) -> str:
    if not name:
        raise InputError("No environment is named. Give --env, or set env.name.")
    if ":" in name or name in TASKS:
        return name
    game = find_game(name)
    if game is None:
        hint = nearest(name.lower().removeprefix("ale/"), [*published_scores(), *TASKS])
        raise InputError(f"Unknown environment '{name}'. {hint}")
    return game


def batch_factory(config: EnvConfig) -> BatchFactory:
    name = _canonical_name(config.name)
    if is_atari(name):
        for setting in ("options", "observation_keys", "categories"):
            if getattr(config, setting):
                raise InputError(f"env.{setting} does not apply to Atari.")
        return functools.partial(AtariBatch, name, config)
    suite, _, member = name.partition(":")
    make: Callable[..., object]
    if suite in _SUITES:
        make = functools.partial(_SUITES[suite], member)
    else:
        make = TASKS.get(name) or import_function(name)
    return functools.partial(PythonBatch, config, functools.partial(make, **config.options))


def deferred_batch_factory(config: EnvConfig) -> BatchFactory:
    """Imports a user's module only when a batch is made, and so only in the node that needs it."""
    return lambda size, seed, threads: batch_factory(config)(size, seed, threads)
