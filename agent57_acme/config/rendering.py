"""Writes settings as TOML that explains itself and loads back unchanged."""

import json

import tomli_w

from agent57_acme.config.schema import Config


def to_toml(config: Config) -> str:
    lines = []
    for name, section in config:
        lines += [f"# {type(section).__doc__}", f"[{name}]"]
        tables = []
        for key, value in section:
            meaning = f"# {type(section).model_fields[key].description}"
            if isinstance(value, dict) and value:  # TOML wants tables after plain values.
                tables += [meaning, tomli_w.dumps({name: {key: value}}).rstrip()]
            elif isinstance(value, dict | tuple):  # On one line, where JSON is also TOML.
                lines += [meaning, f"{key} = {json.dumps(value, ensure_ascii=False)}"]
            else:
                lines += [meaning, tomli_w.dumps({key: value}).rstrip()]
        lines += [*tables, ""]
    return "\n".join(lines)
