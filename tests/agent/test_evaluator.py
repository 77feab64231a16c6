import dm_env
import numpy as np
import pytest
from helpers import debug_networks, random_weights

from agent57_acme.agent.builder import Builder

FIVE_ARMS = {"arms.count": 5, "evaluation.bandit_epsilon": 0.0, "evaluation.max_steps": 10}
ARM_0 = {**FIVE_ARMS, "evaluation.bandit": False}


class Scripted:
    """Episodes of fixed lengths. Every step pays `payoff` of the arm being played."""

    def __init__(self, lengths, payoff):
        self.size, self._lengths, self.payoff = len(lengths), np.array(lengths), payoff
        self.rounds = []  # The arms of each.

    def reset(self):
        self._time, self._new_round = np.zeros(self.size, int), True
        return self._timestep()

    def info(self, index):
        return {}

    def send(self, actions):
        if self._new_round:
            self.rounds.append([self.actor.episode_so_far(e).arm for e in range(self.size)])
        self._time, self._new_round = (self._time + 1) % (self._lengths + 1), False

    def receive(self):
        return self._timestep()

    def _timestep(self):
        kind = np.where(self._time == 0, 0, 1 + (self._time == self._lengths))
        reward = [self.payoff(self.rounds[-1][e]) if k else 0 for e, k in enumerate(kind)]
        observation = np.zeros((self.size, 4), np.float32)
        return dm_env.TimeStep(kind, np.array(reward, np.float32), kind != 2, observation)


def make_evaluator(environments, overrides=FIVE_ARMS, on_fetch=lambda: None, **options):
    networks = debug_networks("r2d2", {"evaluation.bandit": True, **overrides})

    def source():
        on_fetch()
        return random_weights(networks)

    evaluator = Builder(networks.config).make_evaluator(
        networks, environments, source, np.random.default_rng(0), {}, **options
    )
    environments.actor = evaluator.rollout.actor
    return evaluator


def evaluations(evaluator, count):
    results = []
    while len(results) < count:
        if report := evaluator.step():
            results.append(report.evaluation)
    return results


def test_bandit_rounds_alternate_with_reported_ones_on_arm_0_until_all_are_tried():
    environments = Scripted([1, 1], lambda arm: [1, 2, 3, 9, 4][arm])
    results = evaluations(make_evaluator(environments), 4)
    training, reported = environments.rounds[::2], environments.rounds[1::2]
    assert np.ravel(training)[:5].tolist() == [0, 1, 2, 3, 4]
    assert training[3] == [3, 3]
    assert reported == [[0, 0], [0, 0], [3, 3], [3, 3]]
    assert [(r["arm"], r["mean"]) for r in results] == [(0, 1), (0, 1), (3, 9), (3, 9)]


def test_without_its_bandit_every_round_reports_arm_0():
    environments = Scripted([1, 1], float)
    evaluator = make_evaluator(environments, ARM_0)
    assert [result["arm"] for result in evaluations(evaluator, 6)] == [0] * 6
    assert environments.rounds == [[0, 0]] * 6


def test_a_round_can_be_played_on_given_arms():
    environments = Scripted([1, 2], float)
    evaluator = make_evaluator(environments)
    assert evaluator.play_round([2, 4])["returns"] == [2, 8]
    with pytest.raises(ZeroDivisionError):
        evaluator.play_round([1, 1], after_step=lambda actor: 1 / 0)


def test_short_episodes_count_no_more_than_long_ones():
    evaluator = make_evaluator(Scripted([1, 9], lambda arm: 1), ARM_0)
    for result in evaluations(evaluator, 2):
        assert (result["returns"], result["mean"], result["cut_short"]) == ([1, 9], 5, 0)


def test_an_endless_episode_is_cut_short_and_still_counted():
    (result,) = evaluations(make_evaluator(Scripted([10, 10**6], lambda arm: 1), ARM_0), 1)
    assert (result["returns"], result["cut_short"]) == ([10, 10], 1)


def test_a_round_keeps_the_weights_and_the_position_that_it_began_with():
    environments, fetches = Scripted([10, 10], float), []
    evaluator = make_evaluator(
        environments,
        on_fetch=lambda: fetches.append(evaluator.rollout.env_steps),
        position=lambda: {"env_steps": evaluator.rollout.env_steps},
        overrides=ARM_0,
    )
    assert [result["env_steps"] for result in evaluations(evaluator, 3)] == [0, 20, 40]
    assert fetches == [0, 20, 40]
    assert not evaluator.is_due(training_steps=299)  # 60 steps are a fifth of 300.
    assert evaluator.is_due(training_steps=301)


def test_a_high_arm_stays_the_best_when_the_window_holds_fewer_rounds_than_there_are_arms():
    # A round's arms are all chosen before any result is known. If they all went to the one arm
    # that is missing from the window, eight rounds would fill it with eight of the 32 arms.
    environments = Scripted([1] * 20, lambda arm: 5.0 * (arm == 25))
    evaluator = make_evaluator(environments, {"arms.count": 32, "evaluation.bandit_window": 160})
    assert [result["arm"] for result in evaluations(evaluator, 40)][2:] == [25] * 38


TRIALS = {"arms.count": 3, "evaluation.trials": True, "evaluation.max_steps": 10}


def test_a_trial_and_its_report_play_the_same_weights_and_take_equal_time():
    environments, fetched_in = Scripted([1] * 4, float), []
    evaluator = make_evaluator(
        environments,
        TRIALS,
        on_fetch=lambda: fetched_in.append(len(environments.rounds)),
        position=lambda: {"round": len(environments.rounds)},
    )
    assert [result["round"] for result in evaluations(evaluator, 4)] == fetched_in == [0, 3, 4, 7]
    assert environments.rounds == [[0, 1, 2, 0], [1, 2, 0, 1], [2] * 4, [2] * 4] * 2


def test_the_winner_of_each_trial_is_reported_and_a_tie_changes_nothing():
    payoffs = iter([[500, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 2]])  # One for each set of weights.
    present = []
    environments = Scripted([1] * 6, lambda arm: present[-1][arm])
    evaluator = make_evaluator(environments, TRIALS, lambda: present.append(next(payoffs)))
    results = [(r["arm"], r["mean"]) for r in evaluations(evaluator, 4)]
    assert results == [(0, 500), (1, 1), (1, 1), (2, 2)]
