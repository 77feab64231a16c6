"""What a sweep file may hold."""

# ruff: noqa: RUF012 (pydantic copies default values)

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from agent57_acme.config.loading import read_toml, split_sources
from agent57_acme.config.validation import Table, validated

_SET_BY_THE_SWEEP = {"env.name": "environments", "run.seed": "seeds"}
_RESERVED_OPTIONS = {
    *("--array", "--signal", "--no-requeue", "--open-mode"),
    *("--wrap", "--test-only", "--clusters", "--quiet"),  # These would lose the job or its id.
    *("--help", "--usage", "--version"),  # These submit nothing.
}


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Names values `section.key` or `section.key.option`, so that layers merge as dicts do."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        name = prefix + key
        if name in _SET_BY_THE_SWEEP:
            raise ValueError(f"{name} comes from '{_SET_BY_THE_SWEEP[name]}'")
        is_table = isinstance(value, dict) and name.count(".") < 2
        flat |= _dotted(value, f"{name}.") if is_table else {name: value}
    return flat


def _printable(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(f"{text!r} must be one line of printable text")
    return text


def _split(presets: Any) -> Any:
    return split_sources(presets) if isinstance(presets, str) else presets


def _named(environment: Any) -> Any:
    return {"name": environment} if isinstance(environment, str) else environment


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _sbatch_option(option: str) -> str:
    if not re.fullmatch(r"--[a-z][a-z-]*(=.*)?", option):
        raise ValueError(f"write '{option}' as one long option, such as --partition=gpu")
    name = option.partition("=")[0]  # sbatch takes any unambiguous beginning of a name.
    if any(reserved.startswith(name) for reserved in _RESERVED_OPTIONS):
        raise ValueError(f"'{option}' would break the way that the sweep submits and requeues")
    return option


def _setup_line(line: str) -> str:
    if re.search(r"^\s*#SBATCH", line, re.MULTILINE):
        raise ValueError("sbatch would ignore #SBATCH here. Use slurm.options")
    return line


Text = Annotated[str, AfterValidator(_printable)]
Presets = Annotated[list[Text], BeforeValidator(_split)]
Settings = Annotated[dict[str, Any], AfterValidator(_dotted)]


class Environment(Table):
    name: Text
    label: Text | None = None
    settings: Settings = {}


class Variant(Table):
    presets: Presets = []
    settings: Settings = {}


class Slurm(Table):
    options: list[Annotated[Text, AfterValidator(_sbatch_option)]] = []
    setup: Annotated[
        list[Annotated[str, AfterValidator(_setup_line)]], BeforeValidator(_listed)
    ] = []
    array_size: int = Field(1000, ge=1, le=1000)  # The script lists its runs, and may take 4 MB.


class Sweep(Table):
    directory: Text
    environments: Annotated[
        list[Annotated[Environment, BeforeValidator(_named)]],
        Field(min_length=1),
        BeforeValidator(_listed),
    ]
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field([0], min_length=1)
    presets: Presets = []
    settings: Settings = {}
    variants: dict[Text, Variant] = Field({"default": Variant()}, min_length=1)
    parallel: int | None = Field(None, ge=1)
    slurm: Slurm | None = None


def load_sweep(path: str) -> Sweep:
    return validated(Sweep, read_toml(path), path)
