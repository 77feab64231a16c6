"""What a run directory says about its run. Nothing here imports JAX."""

import os
from pathlib import Path

from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import read_toml
from agent57_acme.errors import InputError
from agent57_acme.runs.files import read_object

SUMMARY, SETTINGS, SPEC = "summary.json", "config.toml", "spec.json"


def is_run(path: Path) -> bool:
    return "agent57_acme_format" in read_object(path / SUMMARY) or all(
        os.path.exists(path / name) for name in (SETTINGS, SPEC, "metrics")
    )


def load_settings(path: Path) -> Config:
    """A file cut at the end of a line is valid TOML, so this also looks for its last setting."""
    file = path / SETTINGS
    try:
        content = read_toml(str(file))
        if not file.read_bytes().endswith(b"\n") or "max_steps" not in content.get(
            "evaluation", {}
        ):
            raise InputError("Some settings are missing.")
        return load_config("", content)
    except InputError as error:
        raise InputError(f"{file} is damaged ({str(error).rstrip('.')}). Restore it.") from error
