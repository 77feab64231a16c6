"""Settings that say which environment is played, and how."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from agent57_acme.config.fields import (
    Fraction,
    Kind,
    Names,
    Section,
    Size,
    Whole,
    Width,
    Widths,
    setting,
)


def _check_workers(value: Any) -> Any:
    if value in ("auto", "each") or (type(value) is int and value >= 0):
        return value
    raise PydanticCustomError("workers", "Input should be 'auto', 'each' or a number from 0")


class EnvConfig(Section):
    """The environment."""

    shared_kinds = (Kind.FIXED,)

    name: str = setting(
        "", "An Atari game, a task, a Gymnasium id, bsuite:ID, gymnax:ID or module:function."
    )
    options: dict[str, Any] = setting(
        {}, "Keyword arguments for any environment but Atari.", Kind.TASK
    )
    observation_keys: Names = setting(
        (), "Keys of a dict observation to use; none means all.", Kind.TASK
    )
    categories: dict[str, Width | Widths] = setting(
        {},
        "Integer observations to one-hot encode: by key, a count or one for each channel.",
        Kind.TASK,
    )
    action_masks: bool = setting(True, "Look for legal actions in `info` and `action_masks()` too.")
    byte_codes: bool = setting(True, "Read bytes whose bounds are below 32 as codes, not pixels.")
    text_tokens: Whole = setting(32, "Words and signs that are read of a text.", ge=1, le=1024)
    workers: Annotated[Literal["auto", "each"] | int, BeforeValidator(_check_workers)] = setting(
        "auto",
        "Processes for a batch of Python environments: a number, 0 for none, 'each' for one "
        "each, or 'auto' for as many as help.",
        Kind.ADJUSTABLE,
        Kind.BOOKKEEPING,
        Kind.SCALE,
    )
    frame_size: Whole = setting(84, "Atari: height and width of a frame.", Kind.ATARI, ge=8, le=210)
    frame_stack: Whole = setting(1, "Atari: frames in an observation.", Kind.ATARI, ge=1, le=64)
    action_repeat: Whole = setting(
        4, "Atari: emulator frames in a step.", Kind.ATARI, ge=1, le=1000
    )
    sticky_actions: Fraction = setting(
        0.0, "Atari: chance that a frame repeats the last action.", Kind.ATARI
    )
    max_noops: Whole = setting(
        30, "Atari: most no-op frames before an episode.", Kind.ATARI, ge=0, le=10**4
    )
    max_frames: Size = setting(
        108_000, "Atari: frames after which an episode is truncated.", Kind.ATARI
    )
    full_action_set: bool = setting(
        True, "Atari: every legal action, not the game's minimal set.", Kind.ATARI
    )
    mode: Whole = setting(
        -1, "Atari: the game's variation; -1 is its default.", Kind.ATARI, Kind.TASK, ge=-1, le=255
    )
    difficulty: Whole = setting(
        -1, "Atari: the difficulty; -1 is the default.", Kind.ATARI, Kind.TASK, ge=-1, le=3
    )
