"""Layers presets, files and overrides into a checked `Config`."""

import ast
import os
import weakref
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from agent57_acme.config.schema import Config
from agent57_acme.config.validation import validated
from agent57_acme.errors import InputError, nearest

SIZES = ("small", "laptop", "debug")  # Every other preset is an algorithm.
MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 32
_PRESETS = resources.files("agent57_acme.presets")
_DEFAULTS = Config().flat()
_recipes: dict[int, tuple[list[str], dict[str, Any]]] = {}  # By the id of a living `Config`.


class SettingsBySource(NamedTuple):
    presets: dict[str, Any]
    files: dict[str, Any]


def preset_names() -> list[str]:
    return sorted(Path(f.name).stem for f in _PRESETS.iterdir() if f.name.endswith(".toml"))


def load_config(
    sources: str | os.PathLike[str] = "", overrides: Mapping[str, Any] | None = None
) -> Config:
    """Returns the defaults, under `sources`, under `overrides`.

    Args:
        sources: preset names and TOML files, separated by commas. Later ones win, except that
            all presets apply where the first stands, algorithms before sizes.
        overrides: values by `section.key`.
    """
    sources, overrides = os.fspath(sources), overrides or {}
    layers = list(_layers(sources))
    config = _build([*(layer for _, layer in layers), overrides])
    chosen = _by_source(layers).files | dict(flatten(overrides))
    config = _with_plug_in_reward_normalised(config, chosen)
    _recipes[id(config)] = presets_in(sources), chosen
    weakref.finalize(config, _recipes.pop, id(config))
    return config


def _with_plug_in_reward_normalised(config: Config, chosen: Mapping[str, Any]) -> Config:
    """A preset's `intrinsic.scale` suits its own reward, so a plug-in's is normalised instead.

    Nothing changes if the user has chosen either setting. A saved run has chosen every setting.
    """
    found = {"learner.normalise_rewards": True, "intrinsic.scale": 1.0}
    is_settled = config.learner.normalise_rewards or found.keys() & chosen.keys()
    return replace(config, found) if config.intrinsic.is_plug_in and not is_settled else config


def recipe(config: Config) -> tuple[list[str], dict[str, Any]]:
    """Returns the presets and other settings that `load_config` made `config` from, or all of it.

    With this, a resumed run can tell the user's own settings from those that came from presets.
    """
    return _recipes.get(id(config)) or ([], config.flat())


def settings_by_source(sources: str) -> SettingsBySource:
    """Returns the unchecked values that `sources` give, by the kind that has the last word."""
    return _by_source(_layers(sources))


def _by_source(layers: Iterable[tuple[str, Mapping[str, Any]]]) -> SettingsBySource:
    last = {name: (source, value) for source, layer in layers for name, value in flatten(layer)}
    result, presets = SettingsBySource({}, {}), preset_names()
    for name, (source, value) in last.items():
        (result.presets if source in presets else result.files)[name] = value
    return result


def ordered_sources(sources: str) -> list[str]:
    """Gathers the presets where the first one stands, with algorithms before sizes."""
    given, presets = split_sources(sources), presets_in(sources)
    files = [source for source in given if source not in presets]
    first_preset = given.index(presets[0]) if presets else 0
    presets.sort(key=lambda preset: preset in SIZES)
    return [*files[:first_preset], *presets, *files[first_preset:]]


def replace(config: Config, overrides: Mapping[str, Any]) -> Config:
    """Returns a checked copy of `config` with `overrides`, given by `section.key`."""
    return _build([config.flat(), overrides])


def split_sources(sources: str) -> list[str]:
    if os.path.isfile(sources):  # A path may hold a comma.
        return [sources]
    return [source.strip() for source in sources.split(",") if source.strip()]


def presets_in(sources: str) -> list[str]:
    return [source for source in split_sources(sources) if source in preset_names()]


def parse_override(text: str) -> tuple[str, Any]:
    """Reads `section.key=value`. The value is TOML, except that text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes section.key=value, not '{text}'.")
    try:
        return key, tomli.loads(f"value = {value}")["value"]
    except tomli.TOMLDecodeError:
        return key, _python_value_or_text(value)
    except RecursionError:
        raise _too_deep(key) from None


def _python_value_or_text(text: str) -> Any:
    """Reads spellings that TOML lacks, such as `True`, `.1`, `5.` and lists of those."""
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return text
    return value if isinstance(value, bool | float | list) else text


def read_toml(source: str) -> dict[str, Any]:
    """Reads a user's TOML file."""
    path = Path(source).expanduser()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"'{source}' is over the 1 MB limit for a settings file.")
        return _plain(tomli.loads(path.read_text(encoding="utf-8-sig")), f"'{source}'")
    except RecursionError:
        raise _too_deep(f"'{source}'") from None
    except (OSError, UnicodeDecodeError, tomli.TOMLDecodeError) as error:
        raise InputError(f"Cannot read '{source}' as UTF-8 TOML: {error}") from error


def _layers(sources: str) -> Iterable[tuple[str, Mapping[str, Any]]]:
    """Yields each layer of settings with its source, in the order in which they apply.

    A source's `with_size.SIZE` tables apply as soon as both that source and SIZE have.
    """
    sizes_so_far: list[str] = []
    tables_so_far: dict[str, dict[str, Any]] = {}
    for source in ordered_sources(sources):
        layer = _read(source)
        by_size = tables_so_far[source] = _checked_size_tables(layer.pop("with_size", {}), source)
        yield source, layer
        yield from ((source, by_size.get(size, {})) for size in sizes_so_far)
        if source in SIZES:
            sizes_so_far.append(source)
            yield from ((holder, each.get(source, {})) for holder, each in tables_so_far.items())


def _checked_size_tables(by_size: Any, source: str) -> dict[str, Any]:
    if not isinstance(by_size, dict) or not all(
        size in SIZES and isinstance(tables, dict) for size, tables in by_size.items()
    ):
        raise InputError(
            f"In '{source}', with_size takes tables such as [with_size.small.learner]. "
            f"The sizes are {', '.join(SIZES)}."
        )
    return by_size


def _plain(value: Any, name: str, depth: int = 0) -> Any:
    """Returns `value` with NumPy's numbers and arrays, and paths, as Python's plain types."""
    if depth > MAX_NESTING:
        raise _too_deep(name)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: _plain(item, name, depth + 1) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_plain(item, name, depth + 1) for item in value)
    return value


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested more than {MAX_NESTING} levels deep.")


def _read(source: str) -> dict[str, Any]:
    if source in preset_names():
        return tomli.loads(_PRESETS.joinpath(f"{source}.toml").read_text(encoding="utf-8"))
    path = Path(source).expanduser()
    if not os.path.isfile(path):
        if path.suffix or os.sep in source:
            raise InputError(f"There is no settings file '{source}'.")
        presets = ", ".join(preset_names())
        hint = nearest(source, preset_names())
        raise InputError(f"Unknown preset '{source}'. {hint} The presets are {presets}.")
    return read_toml(source)


def flatten(layer: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """Yields each value under its `section.key` name, also where a section is given as a table."""
    for key, value in layer.items():
        name = prefix + key
        if isinstance(value, Mapping) and "." not in name:
            yield from flatten(value, f"{name}.")
        else:
            yield name, value


def _build(layers: Iterable[Mapping[str, Any]]) -> Config:
    sections: dict[str, dict[str, Any]] = {}
    for layer in layers:
        for name, value in flatten(layer):
            setting = ".".join(name.split(".")[:2])
            is_table = isinstance(_DEFAULTS.get(setting), dict)
            if name not in _DEFAULTS and not is_table:
                raise InputError(f"Unknown setting '{name}'. {_nearest_setting(name)}")
            value = _plain(value, name)
            section_name, key, *option = name.split(".", 2)
            section = sections.setdefault(section_name, {})
            if option:
                value = {option[0]: value}
            if is_table and isinstance(value, Mapping) and isinstance(section.get(key), Mapping):
                value = {**section[key], **value}
            section[key] = value
    return validated(Config, sections, depth=2)


def _nearest_setting(name: str) -> str:
    same_key = [valid for valid in _DEFAULTS if valid.split(".")[1] == name.split(".")[-1]]
    return nearest(name, same_key or _DEFAULTS)
