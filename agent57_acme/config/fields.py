"""The types, ranges and kinds that settings are declared with."""

import enum
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


Whole = Annotated[int, BeforeValidator(_whole)]  # Accepts 1e6.
Count = Annotated[int, Field(ge=0, le=10**15), BeforeValidator(_whole)]
Size = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_whole)]
Width = Annotated[int, Field(ge=1, le=2**16), BeforeValidator(_whole)]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Discount = Annotated[float, Field(ge=0, lt=1, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Widths = Annotated[tuple[Width, ...], BeforeValidator(_tuple)]
Names = Annotated[tuple[str, ...], BeforeValidator(_tuple)]
Convolution = Annotated[tuple[Width, Width, Width], BeforeValidator(_tuple)]
Convolutions = Annotated[tuple[Convolution, ...], BeforeValidator(_tuple)]


class Kind(enum.Enum):
    """What follows from a setting, beyond its effect on training."""

    FIXED = enum.auto()  # After a change, what a run has saved has the wrong shape or meaning.
    ADJUSTABLE = enum.auto()  # Not fixed, though the rest of its section is.
    SHAPES_REPLAY = enum.auto()  # After a change, saved replay no longer fits.
    LIMITS_SAVED = enum.auto()  # Lowering it deletes some of what is saved.
    BOOKKEEPING = enum.auto()  # It has no effect on results.
    SCALE = enum.auto()  # It sets a run's length, hardware or evaluation, and not the agent.
    FITTED = enum.auto()  # At 0, start-up fits it to the machine.
    TASK = enum.auto()  # With `env.name`, it says which task is played.
    ATARI = enum.auto()  # Other environments refuse it.


def setting(default: Any, meaning: str, *kinds: Kind, **limits: Any) -> Any:
    tags: Any = {"kinds": [kind.name for kind in kinds]}
    return Field(default, description=meaning, json_schema_extra=tags, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")
    shared_kinds: ClassVar[tuple[Kind, ...]] = ()  # Those of all its settings.

    @classmethod
    def keys_of(cls, kind: Kind) -> list[str]:
        def has_kind(tags: Any) -> bool:
            kinds = (*cls.shared_kinds, *(Kind[name] for name in tags["kinds"]))
            return kind in kinds and not (kind is Kind.FIXED and Kind.ADJUSTABLE in kinds)

        return [key for key, field in cls.model_fields.items() if has_kind(field.json_schema_extra)]
