"""The run directory's format, and all that is known of earlier ones.

Older files are upgraded as they are read, and never rewritten. Format 2 added bandits, best
weights and saved replay. Format 3 added run.json, run ids and checksums.
"""

import json
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from agent57_acme.errors import InputError

FORMAT_VERSION = 3
SUMMARY_MARK = "agent57_acme_format"
UNKNOWN_RUN = ""  # The run id of whatever was saved before format 3.

# Before format 3, runs did not record their presets. One setting identifies each algorithm.
_PRESET_TRAITS = {
    "ngu": ("network.split", False),
    "rnd": ("intrinsic.reward", "rnd"),
    "r2d2": ("intrinsic.reward", "none"),
    "fast": ("network.shared_trunk", True),
}


def seal(content: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `content` with the format version and a checksum of both."""
    versioned = {"format_version": FORMAT_VERSION, **content}
    return {**versioned, "checksum": _checksum(versioned)}


def unseal(text: str | bytes, source: Path) -> dict[str, Any]:
    """Returns what was sealed, with its `run_id`. Raises `ValueError` if it is damaged."""
    content = json.loads(text)
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise ValueError("it has no format version")
    version, checksum = content["format_version"], content.pop("checksum", None)
    if checksum is None and version in (1, 2):
        return {"run_id": UNKNOWN_RUN, **content}
    if (checksum is not None or version <= FORMAT_VERSION) and checksum != _checksum(content):
        raise ValueError("its checksum is wrong")
    if version > FORMAT_VERSION:
        raise InputError(f"{source} has format version {version}; upgrade agent57_acme.")
    return content


def upgrade_progress(content: dict[str, Any]) -> dict[str, Any]:
    """Takes the unsealed progress of a checkpoint or of the best weights."""
    version = content.pop("format_version")
    if version >= 3:
        return content
    files = ["weights.safetensors", "learner.safetensors"] + ["bandits.json"] * (version > 1)
    return {**content, "checksums": dict.fromkeys(files)}


def upgrade_summary(summary: dict[str, Any]) -> dict[str, Any]:
    if summary.get(SUMMARY_MARK) not in (1, 2):
        return summary
    return {
        **summary,
        "run_ids": [UNKNOWN_RUN],
        "replay_key": summary.get("path_digest", ""),
        "has_saved": summary.get("status") in ("finished", "interrupted"),
    }


def upgrade_settings(content: dict[str, Any]) -> dict[str, Any]:
    """Switches off what did not exist when a config.toml was written, but is now on by default."""
    return content | {"env": {"action_masks": False, "byte_codes": False, **content["env"]}}


def is_whole_settings_file(text: str, content: Mapping[str, Any]) -> bool:
    """For a config.toml with no copy in run.json. Formats 1 and 2 ended it with this setting."""
    return text.endswith("\n") and "env" in content and "max_steps" in content.get("evaluation", {})


def could_come_from(preset: str, settings: Mapping[str, Any], overridden: Collection[str]) -> bool:
    """Whether a run that did not record its presets may have begun with `preset`."""
    if preset not in _PRESET_TRAITS:
        return True
    name, value = _PRESET_TRAITS[preset]
    return name in overridden or settings[name] == value


def earlier_preset_label(sources: list[str]) -> list[str]:
    """Returns the PRESETS part of runs/ENV-PRESETS-seedS as it was before format 3."""
    return [Path(source).stem for source in sources] or ["agent57"]


def _checksum(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
