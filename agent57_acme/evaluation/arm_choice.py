"""Finds the arm that plays a given set of weights best, by playing them."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from agent57_acme.agent.evaluator import AfterStep
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.runs.policy import SavedAgent

_FEWEST_EPISODES, _MOST_EPISODES = 16, 128  # In a round, unless there are more arms.
_RACE_ROUNDS, _RACE_EPISODES = 3, 32  # A race ends after these rounds, or episodes of each arm.

Returns = dict[int, list[float]]  # By arm.


def choose_arm(
    arm_count: int, play_round: Callable[[Sequence[int]], Returns], favourite: int = 0
) -> int:
    """Narrows the arms down to a quarter and then to one, which must beat arm 0 in a last round.

    Arm 0 is the one that only exploits, so it stays unless the other leads by a standard error.
    Only the last round counts for that, since the leader of earlier ones was partly lucky.
    The evaluator's `favourite` plays in it too, as the first rounds are too short to be sure.
    """
    challengers = list(range(1, arm_count))
    returns: Returns = {arm: [] for arm in range(arm_count)}
    while len(challengers) > 1:
        for arm, played in play_round([0, *challengers]).items():
            returns[arm] += played
        if len({value for played in returns.values() for value in played}) == 1:
            return 0  # Nothing tells the arms apart.
        challengers.sort(key=lambda arm: -np.mean(returns[arm]))
        is_first_cut = len(challengers) == arm_count - 1
        challengers = challengers[: max(arm_count // 4 - 1, 1) if is_first_cut else 1]
    if not challengers:
        return 0
    last = play_round(sorted({0, challengers[0], favourite}))
    leader = max(last, key=lambda arm: np.mean(last[arm]))
    lead = np.mean(last[leader]) - np.mean(last[0])
    return leader if lead > _standard_error(last[leader], last[0]) else 0


def race_arms(arm_count: int, play_round: Callable[[Sequence[int]], Returns]) -> int:
    """Returns the arm with the highest mean, or the lowest such arm. It suits a few similar arms.

    An arm plays on for as long as it is within two standard errors of the leader. If no arm earns
    anything, the last is chosen, since exploring is all that the agent has learnt.
    """
    racing = list(range(arm_count))
    returns: Returns = {arm: [] for arm in racing}
    for _ in range(_RACE_ROUNDS):
        for arm, played in play_round(racing).items():
            returns[arm] += played
        leader = max(racing, key=lambda arm: np.mean(returns[arm]))
        racing = [
            arm for arm in racing if arm == leader or _is_close(returns[leader], returns[arm])
        ]
        if len(racing) == 1 or len(returns[leader]) >= _RACE_EPISODES:
            break
    return leader if any(map(any, returns.values())) else arm_count - 1


def _is_close(ahead: list[float], behind: list[float]) -> bool:
    return bool(np.mean(ahead) - np.mean(behind) < 2 * _standard_error(ahead, behind))


def _standard_error(*samples: list[float]) -> float:
    """Returns the standard error of the difference between the means of two samples."""
    return math.sqrt(sum(np.var(sample, ddof=1) / len(sample) for sample in samples))


def compare_arms(
    agent: SavedAgent,
    make_batch: BatchFactory,
    threads: int,
    after_step: AfterStep = lambda actor: None,
) -> tuple[int, int]:
    """Returns the best arm and the number of episodes played.

    The episodes have seeds of their own, so that the choice does not bias a later score.
    """
    config = agent.networks.config
    # The run uses this batch size anyway, so it needs no more memory or compiling.
    size = max(config.evaluation.final_episodes, config.actor.environments, 1)
    rng, seed = node_seeds(config, "final_evaluation", 1, size, agent.progress.env_steps)
    wanted = np.clip(config.evaluation.final_episodes, _FEWEST_EPISODES, _MOST_EPISODES)
    narrow_down = functools.partial(choose_arm, favourite=agent.progress.evaluation_arm)
    choose, each = (race_arms, 4) if config.evaluation.trials else (narrow_down, 1)
    per_round = size * math.ceil(max(wanted, each * config.arms.count) / size)
    rounds: list[Returns] = []

    def play_round(arms: Sequence[int]) -> Returns:
        returns: Returns = {arm: [] for arm in arms}
        for dealt in np.resize(arms, per_round).reshape(-1, size).tolist():
            totals = evaluator.play_round(dealt, after_step)["returns"]
            for arm, total in zip(dealt, totals, strict=True):
                returns[arm].append(total)
        rounds.append(returns)
        return returns

    evaluator = agent.make_evaluator(make_batch(size, seed, threads), rng)
    with contextlib.closing(evaluator):
        return choose(config.arms.count, play_round), per_round * len(rounds)
