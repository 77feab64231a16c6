"""The types and ranges that settings are declared with."""

from typing import Annotated, Any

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


def setting(default: Any, meaning: str, **limits: Any) -> Any:
    return Field(default, description=meaning, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")
