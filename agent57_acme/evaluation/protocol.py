"""The settings under which a run is evaluated, and how they differ from others."""

import math
from collections.abc import Mapping
from typing import Any

from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import replace
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.environments.registry import with_canonical_name
from agent57_acme.errors import InputError

_PLAY = ("evaluation.epsilon", "evaluation.max_steps")
_ATARI_RULES = ("env.sticky_actions", "env.max_noops", "env.max_frames")
_ATARI_INTERFACE = ("env.action_repeat", "env.full_action_set")  # The network is used to these.
_ATARI = (*_ATARI_RULES, *_ATARI_INTERFACE, "env.frame_stack")
# These apply too, but a protocol lists them only where they are not at their defaults.
_SELDOM_SET = ("env.frame_size", "env.mode", "env.difficulty")
_NOT_ATARI = ("env.options", "env.observation_keys", "env.categories")


def evaluation_config(trained: Config, overrides: Mapping[str, Any], seed: int) -> Config:
    """Returns the run's settings, under the paper's protocol if on Atari, under `overrides`."""
    name = with_canonical_name(replace(trained, overrides)).env.name
    settings = trained.flat() | {"env.name": name, "run.seed": seed}
    if name != trained.env.name:
        settings["env.options"] = {}  # The options belonged to the environment that it trained on.
    base = load_config("", settings)
    _check_overrides(overrides, base)
    overrides = {**overrides, "env.name": name}
    if not is_atari(base.env.name):
        return with_canonical_name(replace(base, overrides))
    paper = _paper_protocol(replace(base, _paper_values(_ATARI_RULES) | overrides))
    as_trained = (*_ATARI_INTERFACE, *_SELDOM_SET)
    rules = {key: value for key, value in paper.items() if key not in as_trained}
    return replace(base, rules | overrides)


def describe_protocol(config: Config, trained: Config) -> dict[str, Any]:
    """Returns the settings that bear on a score, and the others' values wherever they differ."""
    used = {name: config.flat()[name] for name in _relevant_settings(config)}
    if is_atari(config.env.name):
        usual, values = Config().flat(), (config.flat(), trained.flat())
        used |= {n: values[0][n] for n in _SELDOM_SET if any(v[n] != usual[n] for v in values)}
    others = {"training": trained.flat()}
    if is_atari(config.env.name):
        others["paper"] = _paper_protocol(config)
    differences = {
        f"differs_from_{source}": {
            _key(name): values[name] for name in used if values.get(name, used[name]) != used[name]
        }
        for source, values in others.items()
    }
    return {_key(name): value for name, value in used.items()} | differences


def _paper_protocol(config: Config) -> dict[str, Any]:
    """Returns the paper's settings, with a step limit that matches the frame limit of `config`."""
    whole_episode = math.ceil(config.env.max_frames / config.env.action_repeat)
    values = _paper_values((*_ATARI_RULES, *_ATARI_INTERFACE, *_SELDOM_SET, "evaluation.epsilon"))
    return values | {"evaluation.max_steps": whole_episode}


def _paper_values(names: tuple[str, ...]) -> dict[str, Any]:
    defaults = Config().flat()
    return {name: defaults[name] for name in names}


def _relevant_settings(config: Config) -> tuple[str, ...]:
    return ("env.name", *(_ATARI if is_atari(config.env.name) else _NOT_ATARI), *_PLAY)


def _check_overrides(overrides: Mapping[str, Any], config: Config) -> None:
    more = _SELDOM_SET if is_atari(config.env.name) else ("env.workers",)
    relevant = (*_relevant_settings(config), *more)
    for name in overrides:
        if ".".join(name.split(".")[:2]) not in relevant:
            raise InputError(
                f"{name} does not apply to an evaluation on '{config.env.name}'. "
                f"These do: {', '.join(relevant)}."
            )


def _key(name: str) -> str:
    return "env" if name == "env.name" else name.partition(".")[2]
