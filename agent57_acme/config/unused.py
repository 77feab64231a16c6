"""Finds the settings of a command that belong to a part which the run does not have."""

import fnmatch
import math
from collections.abc import Iterable

from agent57_acme.config.schema import Config


def describe_unused(config: Config, named: Iterable[str]) -> list[str]:
    """Returns a line for each of the `named` settings that can have no effect.

    They are not refused, so that one command line serves every algorithm and launch type.
    """
    values, lines = config.flat(), []
    for switch, is_off, patterns in _parts(config):
        for name in named:
            if name != switch and is_off and any(fnmatch.fnmatch(name, p) for p in patterns):
                lines.append(f"{name} has no effect while {switch} is {values[switch]!r}.")
    return lines


def _parts(config: Config) -> list[tuple[str, bool, list[str]]]:
    """Returns the setting that switches each part, whether it is off, and the part's settings."""
    run, returns, evaluation = config.run, config.learner.returns, config.evaluation
    return [
        ("intrinsic.reward", config.intrinsic.reward == "none", ["intrinsic.*", "arms.beta_*"]),
        ("network.torso", not config.network.torso, ["network.torso_options*"]),
        ("network.split", not config.network.split, ["network.shared_trunk"]),
        ("arms.count", config.arms.count == 1, ["bandit.*", "arms.gamma_min", "arms.gamma_curve"]),
        ("bandit.enabled", not config.bandit.enabled, ["bandit.*"]),
        ("learner.returns", returns != "n_step", ["learner.n_steps"]),
        ("learner.returns", returns == "n_step", ["learner.trace_decay"]),
        ("run.launch", run.launch == "single", ["run.max_restarts", "actor.weight_bandwidth"]),
        ("run.target_return", run.target_return == math.inf, ["run.target_streak"]),
        ("evaluation.evaluators", not evaluation.evaluators, ["evaluation.share"]),
        ("evaluation.trials", evaluation.trials, ["evaluation.bandit_*"]),
    ]
