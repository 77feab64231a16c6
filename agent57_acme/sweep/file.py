"""What a sweep file may hold."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from agent57_acme.config.loading import read_toml, split_sources
from agent57_acme.errors import InputError, nearest

_SET_BY_THE_SWEEP = {"env.name": "environments", "run.seed": "seeds"}
_RESERVED_OPTIONS = {
    *("--array", "--signal", "--no-requeue", "--open-mode"),
    *("--wrap", "--test-only", "--clusters", "--quiet"),  # These would lose the job or its id.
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
    if option.partition("=")[0] in _RESERVED_OPTIONS:
        raise ValueError(f"'{option}' would break the way that the sweep submits and requeues")
    return option


def _setup_line(line: str) -> str:
    if re.search(r"^\s*#SBATCH", line, re.MULTILINE):
        raise ValueError("sbatch would ignore #SBATCH here. Use slurm.options")
    return line


Text = Annotated[str, AfterValidator(_printable)]
Presets = Annotated[list[Text], BeforeValidator(_split)]
Settings = Annotated[dict[str, Any], AfterValidator(_dotted)]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, strict=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"it must be a table, not {table!r}")
        for key in table:
            if key not in cls.model_fields:
                keys = ", ".join(cls.model_fields)
                hint = nearest(key, cls.model_fields)
                raise ValueError(f"Unknown key '{key}'. {hint} The keys here are {keys}")
        return table


class Environment(_Table):
    name: Text
    label: Text | None = None
    settings: Settings = {}


class Variant(_Table):
    presets: Presets = []
    settings: Settings = {}


class Slurm(_Table):
    options: list[Annotated[Text, AfterValidator(_sbatch_option)]] = []
    setup: Annotated[
        list[Annotated[str, AfterValidator(_setup_line)]], BeforeValidator(_listed)
    ] = []
    array_size: int = Field(1000, ge=1, le=1000)  # The script lists its runs, and may take 4 MB.


class Sweep(_Table):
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
    try:
        return Sweep.model_validate(read_toml(path))
    except pydantic.ValidationError as error:
        raise InputError(f"In '{path}': {_describe(error.errors()[0])}.") from None


def _describe(problem: Mapping[str, Any]) -> str:
    location = problem["loc"][:-2] if "[key]" in problem["loc"] else problem["loc"]
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    place = "".join(parts).removeprefix(".")
    if problem["type"] == "missing":
        return f"{place} is missing"
    if problem["type"] == "value_error":
        return f"{place}: {problem['ctx']['error']}".removeprefix(": ")
    reason = problem["msg"].replace("Input should", "it must").replace("dictionary", "table")
    return f"{place} cannot be {problem['input']!r}: {reason.split(' after validation')[0]}"
