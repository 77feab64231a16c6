"""Finds the arm that plays a given set of weights best, by playing them."""

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.behaviour import FixedBehaviour
from agent57_acme.agent.rollout import Rollout
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.config import Config
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.runs.checkpoints import Progress

_FEWEST_EPISODES, _MOST_EPISODES = 16, 128  # In a round, unless there are more arms.
_RACE_ROUNDS, _RACE_EPISODES = 3, 32  # A race ends after these rounds, or episodes of each arm.

Returns = dict[int, list[float]]  # By arm.


class _InterruptedError(Exception):
    pass


def choose_arm(arm_count: int, play_round: Callable[[Sequence[int]], Returns]) -> int:
    """Narrows the arms down to a quarter and then to one, which must beat arm 0 in a last round.

    Arm 0 is the one that only exploits, so it stays unless the other leads by a standard error.
    Only the last round counts for that, since the leader of earlier ones was partly lucky.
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
    last = play_round([0, challengers[0]])
    lead = np.mean(last[challengers[0]]) - np.mean(last[0])
    return challengers[0] if lead > _standard_error(*last.values()) else 0


def race_arms(arm_count: int, play_round: Callable[[Sequence[int]], Returns]) -> int:
    """Returns the arm with the highest mean, the lowest of equals, among a few that are all likely.

    An arm plays on for as long as it is within two standard errors of the leader.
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
    return leader


def _is_close(ahead: list[float], behind: list[float]) -> bool:
    return bool(np.mean(ahead) - np.mean(behind) < 2 * _standard_error(ahead, behind))


def _standard_error(*samples: list[float]) -> float:
    """Of the difference between the means of two samples."""
    return math.sqrt(sum(np.var(sample, ddof=1) / len(sample) for sample in samples))


def compare_arms(
    networks: Networks,
    weights: Weights,
    progress: Progress,
    make_batch: BatchFactory,
    threads: int,
    interrupted: Callable[[], bool] = lambda: False,
) -> tuple[int, int] | None:
    """Returns the best arm and the episodes played, or None if it was interrupted.

    The episodes have seeds of their own, so that a score taken afterwards is not flattered.
    """
    config = networks.config
    size = _batch_size(config)
    rng, seed = node_seeds(config, "final_evaluation", 1, size, progress.env_steps)
    behaviour = FixedBehaviour([], config.evaluation.epsilon)
    actor = Actor(networks, size, lambda: weights, behaviour, rng, None, progress.carried)
    wanted = np.clip(config.evaluation.final_episodes, _FEWEST_EPISODES, _MOST_EPISODES)
    choose, each = (race_arms, 4) if config.evaluation.trials else (choose_arm, 1)
    per_round = size * math.ceil(max(wanted, each * config.arms.count) / size)
    rounds: list[Returns] = []

    def play_round(arms: Sequence[int]) -> Returns:
        returns: Returns = {arm: [] for arm in arms}
        for dealt in np.resize(arms, per_round).reshape(-1, size).tolist():
            behaviour.arms = dealt
            for arm, total in zip(dealt, _play_batch(rollout, interrupted), strict=True):
                returns[arm].append(total)
        rounds.append(returns)
        return returns

    rollout = Rollout(actor, make_batch(size, seed, threads))
    with contextlib.closing(rollout), contextlib.suppress(_InterruptedError):
        return choose(config.arms.count, play_round), per_round * len(rounds)
    return None


def _batch_size(config: Config) -> int:
    """A size that the run has room for, and has compiled or is about to."""
    return max(config.evaluation.final_episodes, config.actor.environments, 1)


def _play_batch(rollout: Rollout, interrupted: Callable[[], bool]) -> list[float]:
    """Returns the first episode's return in each environment."""
    size, ended = rollout.environments.size, dict[int, float]()
    rollout.restart()
    for _ in range(rollout.actor.networks.config.evaluation.max_steps + 1):
        if interrupted():
            raise _InterruptedError
        rollout.observe()
        rollout.act()
        for episode in rollout.actor.take_episodes():
            ended.setdefault(episode.environment, episode.total_reward)
        if len(ended) == size:
            break
    return [ended.get(e, rollout.actor.episode_so_far(e).total_reward) for e in range(size)]
