"""What a run directory says about its run. Nothing here imports JAX.

run.json holds the run's identity, and a checksummed copy of config.toml and spec.json. The
identity is also in summary.json, so that any one of the four files can be recovered.
"""

import contextlib
import dataclasses
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli

from agent57_acme.config import Config, load_config
from agent57_acme.config.loading import read_toml
from agent57_acme.errors import InputError
from agent57_acme.runs import formats
from agent57_acme.runs.files import read_object, write_json
from agent57_acme.system.terminal import warn

RECORD, SUMMARY, SETTINGS, SPEC = "run.json", "summary.json", "config.toml", "spec.json"
IDENTITY = ("run_ids", "path_digest", "replay_key")


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where a run's settings and first weights came from."""

    presets: list[str] | None = None  # None if they are not known.
    file_settings: dict[str, str] = dataclasses.field(default_factory=dict)  # As last read.
    init_from: str = ""


@dataclasses.dataclass(frozen=True)
class Record:
    # Every start adds an id, so that two copies of a run can tell their later saves apart.
    run_ids: list[str] = dataclasses.field(default_factory=list)
    path_digest: str = ""  # Shows whether the run has moved.
    replay_key: str = ""  # Names its folder in `run.replay_directory`.
    replay_path: str = ""  # That folder, if there is one.
    origin: Origin = Origin()
    code: dict[str, str] = dataclasses.field(default_factory=dict)  # Digests of plug-in modules.
    signatures: list[str] = dataclasses.field(default_factory=list)  # Of the plug-ins trusted.
    settings: str = ""
    spec: dict[str, Any] | None = None

    def trained_config(self) -> Config | None:
        """Returns the settings of the last start, whatever config.toml has become since."""
        return load_config("", tomli.loads(self.settings)) if self.settings else None


def path_digest(path: Path, run_id: str = "") -> str:
    return hashlib.sha256(bytes(path.resolve()) + run_id.encode()).hexdigest()[:8]


def is_run(path: Path) -> bool:
    """Any one of three signs is enough, since any file may have been lost."""
    return (
        formats.SUMMARY_MARK in read_object(path / SUMMARY)
        or read_object(path / RECORD).keys() >= set(IDENTITY)
        or all(os.path.exists(path / name) for name in (SETTINGS, SPEC, "metrics"))
    )


def read_summary(path: Path) -> dict[str, Any]:
    """Returns summary.json, or nothing if it is missing or damaged."""
    summary = read_object(path / SUMMARY)
    if formats.SUMMARY_MARK in summary:
        return formats.upgrade_summary(summary)
    if is_run(path):
        warn(f"{path / SUMMARY} is damaged. Continuing the run writes it again.")
    return {}


def read_record(path: Path) -> Record:
    try:
        content = formats.unseal((path / RECORD).read_bytes(), path / RECORD)
        del content["format_version"]
        record = Record(origin=Origin(**content.pop("origin")), **content)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        if os.path.exists(path / RECORD):
            warn(f"{path / RECORD} is damaged ({error}), so the run's other files are used.")
        summary = read_summary(path)
        identity = {key: summary[key] for key in IDENTITY if key in summary}
        record = Record(**{"replay_key": path_digest(path), **identity})
    if not re.fullmatch("[0-9a-f]*", str(record.replay_key)):  # It becomes part of a path.
        return dataclasses.replace(record, replay_key="")
    return record


def write_record(path: Path, record: Record) -> None:
    write_json(path / RECORD, formats.seal(dataclasses.asdict(record)))


def load_settings(path: Path, on_damage: Callable[[str], None] = warn) -> Config:
    """Returns config.toml or, with a warning if that is damaged, the copy in run.json."""
    file, record = path / SETTINGS, read_record(path)
    if not os.path.isfile(file) and not is_run(path):
        raise InputError(f"{path} is not a run directory: it has no config.toml.")
    with contextlib.suppress(OSError):
        if record.settings and file.read_bytes() == record.settings.encode():
            return load_config(file)
    try:
        content = read_toml(str(file))
        if not _is_whole(file.read_text(encoding="utf-8"), content, record.settings):
            raise InputError("Some settings are missing.")
        return load_config("", formats.upgrade_settings(content))
    except InputError as error:
        problem = f"{file} is damaged ({str(error).rstrip('.')})"
        if not (trained := record.trained_config()):
            raise InputError(f"{problem}, and the run has no other copy. Restore it.") from error
        on_damage(f"{problem}, so its copy in {RECORD} is used.")
        return trained


def _is_whole(text: str, content: dict[str, Any], copy: str) -> bool:
    """A file cut at the end of a line is valid TOML, whose missing settings would get defaults."""
    if not copy:
        return formats.is_whole_settings_file(text, content)
    cut_short = text.rstrip() != copy.rstrip() and copy.startswith(text)
    return not cut_short and all(
        isinstance(content.get(name), dict) and section.keys() <= content[name].keys()
        for name, section in tomli.loads(copy).items()
    )
