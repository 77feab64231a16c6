"""Settings that say which environment is played, and how."""

from typing import Any

from agent57_acme.config.fields import (
    Fraction,
    Names,
    Section,
    Size,
    Whole,
    Width,
    Widths,
    setting,
)


class EnvConfig(Section):
    """The environment."""

    name: str = setting("", "An Atari game, a task, gym:ID, bsuite:ID or module:function.")
    options: dict[str, Any] = setting({}, "Keyword arguments for any environment but Atari.")
    observation_keys: Names = setting((), "Keys of a dict observation to use; none means all.")
    categories: dict[str, Width | Widths] = setting(
        {}, "Integer observations to one-hot encode: by key, a count or one for each channel."
    )
    frame_size: Whole = setting(84, "Atari: height and width of a frame.", ge=8, le=210)
    frame_stack: Whole = setting(1, "Atari: frames in an observation.", ge=1, le=64)
    action_repeat: Whole = setting(4, "Atari: emulator frames in a step.", ge=1, le=1000)
    sticky_actions: Fraction = setting(0.0, "Atari: chance that a frame repeats the last action.")
    max_noops: Whole = setting(30, "Atari: most no-op frames before an episode.", ge=0, le=10**4)
    max_frames: Size = setting(108_000, "Atari: frames after which an episode is truncated.")
    full_action_set: bool = setting(True, "Atari: every legal action, not the game's minimal set.")
