"""From an environment's name to a factory of batches. A new built-in task is a line in `TASKS`."""

import functools

from agent57_acme.config.loading import replace
from agent57_acme.config.schema import Config, EnvConfig
from agent57_acme.environments.atari import AtariBatch
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.games import find_game, published_scores
from agent57_acme.environments.python_batch import PythonBatch
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.errors import InputError, nearest
from agent57_acme.importing import import_function

TASKS = {"random_coin": RandomCoin}


def with_canonical_name(config: Config) -> Config:
    """Returns `config` with its environment spelt as the run directory records it."""
    return replace(config, {"env.name": _canonical_name(config.env.name)})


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
    if name in published_scores():
        if config.options:
            raise InputError("env.options does not apply to Atari, which has settings of its own.")
        return functools.partial(AtariBatch, name, config)
    make = TASKS.get(name) or import_function(name)
    return functools.partial(PythonBatch, name, functools.partial(make, **config.options))
