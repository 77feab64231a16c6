"""Checks what users write against a pydantic model, and explains the first mistake."""

from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic

from agent57_acme.errors import InputError, nearest

_Model = TypeVar("_Model", bound=pydantic.BaseModel)
_PLAIN_WORDS = {"Input should": "it must", "dictionary": "table", "tuple": "list"}


class Table(pydantic.BaseModel):
    """A table of a user's TOML file."""

    model_config = pydantic.ConfigDict(frozen=True, strict=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"it must be a table, not {table!r}")
        for key in table:
            if key not in cls.model_fields:
                keys = f"The keys here are {', '.join(cls.model_fields)}"
                hints = f"{nearest(key, cls.model_fields)} {keys}".lstrip()
                raise ValueError(f"Unknown key '{key}'. {hints}")
        return table


def validated(
    model: type[_Model], content: Any, file: str = "", depth: int | None = None
) -> _Model:
    """Raises `InputError` with the place of a mistake, of which it gives at most `depth` keys."""
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        mistake = _explain(error.errors()[0], depth).removesuffix(".")
        raise InputError(f"In '{file}': {mistake}." if file else f"{mistake}.") from None


def _explain(problem: Mapping[str, Any], depth: int | None) -> str:
    location = problem["loc"][:-2] if "[key]" in problem["loc"] else problem["loc"]
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location[:depth])
    place = "".join(parts).removeprefix(".")
    if problem["type"] == "missing" and len(location[:depth]) == len(location):
        return f"{place} is missing"
    if problem["type"] == "value_error":
        return f"{place}: {problem['ctx']['error']}".removeprefix(": ")
    reason = problem["msg"].split(" after validation")[0]
    for theirs, ours in _PLAIN_WORDS.items():
        reason = reason.replace(theirs, ours)
    return f"{place} cannot be {problem['input']!r}: {reason}"
