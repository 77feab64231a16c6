"""Writes settings as TOML that explains itself and loads back unchanged."""

import json

import tomli
import tomli_w

from agent57_acme.config.loading import load_config
from agent57_acme.config.schema import Config
from agent57_acme.errors import InputError


def to_toml(config: Config) -> str:
    lines = []
    for name, section in config:
        lines += [f"# {type(section).__doc__}", f"[{name}]"]
        tables = []
        for key, value in section:
            meaning = f"# {type(section).model_fields[key].description}"
            if isinstance(value, dict) and value:  # TOML wants tables after plain values.
                tables += [meaning, _table(name, key, value)]
            elif isinstance(value, dict | tuple):  # On one line, where JSON is also TOML.
                lines += [meaning, f"{key} = {json.dumps(value, ensure_ascii=False)}"]
            else:
                lines += [meaning, tomli_w.dumps({key: value}).rstrip()]
        lines += [*tables, ""]
    return "\n".join(lines)


def as_saved(config: Config) -> Config:
    """Returns `config` as a run directory gives it back: with lists for tuples in its options."""
    return load_config("", tomli.loads(to_toml(config)))


def _table(section: str, key: str, value: dict[str, object]) -> str:
    try:
        return tomli_w.dumps({section: {key: value}}).rstrip()
    except TypeError as error:
        raise InputError(f"{section}.{key} must hold only what TOML can: {error}") from error
