"""From an environment's name to a factory of batches. A new built-in task is a line in `TASKS`."""

import functools
from collections.abc import Callable, Collection, Iterable

import gymnasium

from agent57_acme.config.fields import Kind
from agent57_acme.config.loading import replace
from agent57_acme.config.schema import Config, EnvConfig
from agent57_acme.environments.adapters.placement import PlacedBatches
from agent57_acme.environments.adapters.python_batch import Make, with_seed
from agent57_acme.environments.adapters.suites import (
    gymnasium_maker,
    make_bsuite,
    make_gymnax,
    package_of,
    stock_settings,
)
from agent57_acme.environments.atari.games import (
    all_games,
    find_game,
    is_atari,
    is_variation,
    needs_two_players,
    ram_game,
)
from agent57_acme.environments.atari.mirrored import training_batch
from agent57_acme.environments.atari.variation import AtariVariation
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.disco_maze import DiscoMaze
from agent57_acme.environments.key_door import KeyDoor
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.environments.slalom import Slalom
from agent57_acme.errors import InputError, nearest
from agent57_acme.system.importing import import_function

TASKS: dict[str, Callable[..., object]] = {
    "random_coin": RandomCoin,
    "disco_maze": DiscoMaze,
    "key_door": KeyDoor,
    "slalom": Slalom,
}
_SUITES: dict[str, Callable[[str], Callable[..., object]]] = {
    "gym": gymnasium_maker,
    "bsuite": lambda name: functools.partial(make_bsuite, name),
    "gymnax": lambda name: functools.partial(make_gymnax, name),
}
_PYTHON_SETTINGS = ("options", "observation_keys", "categories")


def with_canonical_name(config: Config) -> Config:
    """Returns `config` with its environment spelt and set up as the run directory records it."""
    name, given = _canonical_name(config.env.name), config.flat()
    stock = stock_settings(name)
    return replace(config, {"env.name": name, **({} if any(map(given.get, stock)) else stock)})


def for_new_run(config: Config, chosen: Collection[str], own_function: bool = False) -> Config:
    """Returns `config` with a canonical name, and with no `env` setting that would be ignored.

    A preset serves every environment, so its Atari settings go back to their defaults on any
    other. Those that the user chose are refused. A run that resumes keeps what it has saved.

    Args:
        config: the settings.
        chosen: those that come from the user and not from a preset, as `section.key`.
        own_function: whether the environment is a function, for which `env.name` is only a label.
    """
    config = config if own_function else with_canonical_name(config)
    env = config.env
    if is_atari(env.name) and not own_function:
        _refuse_on_atari(env, _PYTHON_SETTINGS)
        if not is_variation(env):  # ALE has threads of its own.
            _refuse_on_atari(env, ["workers"])
        return config
    changed = _changed(env, EnvConfig.keys_of(Kind.ATARI))
    for key in changed:
        if f"env.{key}" in chosen:
            game = env.name.startswith("gym:") and find_game(env.name.split(":")[-1])
            way_out = f"Give --env {game}" if game else "Leave it out, or use a wrapper"
            raise InputError(
                f"env.{key} applies only to an Atari game that is given by its name, not to "
                f"'{env.name}'. {way_out}."
            )
    return replace(config, {f"env.{key}": getattr(EnvConfig(), key) for key in changed})


def batch_factory(config: EnvConfig, make: Make | None = None) -> BatchFactory:
    """Returns the factory for `env.name`, or else for `make`, which takes a seed alone."""
    # A given function may share state with its caller, so it gets no workers unasked.
    if make is not None:
        return PlacedBatches(config, with_seed(make, {}), spread=False)
    name = _canonical_name(config.name)
    if is_atari(name):
        _refuse_on_atari(config, _PYTHON_SETTINGS)
        if is_variation(config):
            return variation_batches(name, config)
        return functools.partial(training_batch, name, config)
    suite, _, member = name.partition(":")
    maker = _SUITES[suite](member) if suite in _SUITES else TASKS.get(name)
    if maker is None:
        return PlacedBatches(config, with_seed(import_function(name), config.options))
    return PlacedBatches(config, functools.partial(maker, **config.options))


def deferred_batch_factory(config: EnvConfig) -> BatchFactory:
    """Imports a user's module only when a batch is made, and so only in the node that needs it."""
    return lambda size, seed, threads: batch_factory(config)(size, seed, threads)


def imported_module(name: str) -> str | None:
    """Returns the module that an environment's name asks to import, without importing it."""
    prefix, colon, rest = name.partition(":")
    if prefix == "gym":
        prefix, colon, _ = rest.partition(":")
    elif prefix in _SUITES:
        return None
    return prefix if colon else None


def variation_batches(game: str, config: EnvConfig, filmed: bool = False) -> BatchFactory:
    make = functools.partial(AtariVariation, game, config, filmed=filmed)
    return PlacedBatches(config, make, spread=True)


def _changed(config: EnvConfig, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if getattr(config, key) != getattr(EnvConfig(), key)]


def _refuse_on_atari(config: EnvConfig, keys: Iterable[str]) -> None:
    for key in _changed(config, keys):
        hint = " A game's variations are env.mode and env.difficulty." * (key == "options")
        raise InputError(f"env.{key} does not apply to Atari. Leave it out.{hint}")


def _canonical_name(name: str) -> str:
    if not name:
        raise InputError("No environment is named. Give --env, or set env.name.")
    if name in TASKS:
        return name
    prefix, colon, rest = name.partition(":")
    if game := ram_game(rest if prefix == "gym" else name):
        raise InputError(
            f"'{name}' means the console's RAM, and ALE no longer has that id. Give --env "
            f"gym:ALE/{game.title().replace('_', '')}-v5 --set env.options.obs_type=ram for RAM, "
            f"or --env {game} for the screen."
        )
    if prefix == "gym" and "Deterministic-" in rest:  # ALE has dropped these ids too.
        return name if rest in gymnasium.registry else find_game(rest) or name
    if colon:  # A function's name cannot hold the hyphen of `package:Id-v0`.
        return name if prefix in _SUITES or "-" not in rest else f"gym:{name}"
    return _canonical_bare_name(name)


def _canonical_bare_name(name: str) -> str:
    """An exact id comes before a game, since Blackjack-v1 is not ALE's Blackjack."""
    entries = [e for e in gymnasium.registry.values() if "ale_py" not in str(e.entry_point)]
    ids = [entry.id for entry in entries]
    if name in ids or package_of(name):
        return f"gym:{name}"
    if game := find_game(name):
        return game
    if needs_two_players(name):
        raise InputError(f"ALE can play '{name}' only with two players. Choose another game.")
    if name.lower() == "crafter":
        return "gym:CrafterReward-v1"
    if versions := [entry for entry in entries if entry.id.rpartition("-v")[0] == name]:
        return f"gym:{max(versions, key=lambda entry: entry.version or 0).id}"
    hint = nearest(name.removeprefix("ALE/"), [*all_games(), *TASKS, *ids, "crafter"]) or (
        "An id that another package registers is given as package:ID, and a function of your own "
        "as module:function."
    )
    raise InputError(f"Unknown environment '{name}'. {hint}")
