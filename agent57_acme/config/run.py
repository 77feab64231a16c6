"""Settings that say how long a run lasts and what it saves."""

from typing import Literal

from agent57_acme.config.fields import (
    Count,
    Kind,
    NonNegative,
    Positive,
    Section,
    Size,
    Whole,
    setting,
)


class RunConfig(Section):
    """Budget and bookkeeping."""

    shared_kinds = (Kind.SCALE,)

    seed: Whole = setting(
        0, "Seeds networks, environments and exploration.", Kind.FIXED, ge=0, lt=2**31
    )
    launch: Literal["local_mp", "single"] = setting(
        "local_mp",
        "Launchpad processes with Reverb, or one process with replay on the device.",
        Kind.SHAPES_REPLAY,
    )
    steps: Count = setting(0, "Environment steps, resumed runs included; 0 is no limit.")
    minutes: NonNegative = setting(0.0, "Training time of this invocation; 0 is no limit.")
    target_return: float = setting(float("inf"), "Finish once evaluations reach this return.")
    target_streak: Size = setting(3, "Consecutive evaluations that must reach target_return.")
    log_seconds: Positive = setting(
        10.0, "Time between progress lines and metric rows.", Kind.BOOKKEEPING
    )
    checkpoint_seconds: Positive = setting(600.0, "Time between checkpoints.", Kind.BOOKKEEPING)
    checkpoints_kept: Size = setting(
        3, "Newest checkpoints to keep.", Kind.BOOKKEEPING, Kind.LIMITS_SAVED
    )
    save_replay: bool = setting(
        True, "Save replay after each checkpoint, for a resumed run.", Kind.BOOKKEEPING
    )
    replay_directory: str = setting(
        "", "Where to save it, if not in the run directory.", Kind.BOOKKEEPING
    )
    stall_seconds: Positive = setting(
        600.0, "A node or an environment that is stuck for this long has failed.", Kind.BOOKKEEPING
    )
    max_restarts: Count = setting(
        5, "local_mp: restarts in a row of one actor or evaluator.", Kind.BOOKKEEPING
    )
    wandb_project: str = setting(
        "", "A Weights & Biases project that gets the metrics too.", Kind.BOOKKEEPING
    )
    check_memory: bool = setting(
        True, "Refuse a run whose estimated memory does not fit.", Kind.BOOKKEEPING
    )
