"""The choice of an arm from noisy episodes whose true means are known."""

import numpy as np
import pytest

from agent57_acme.evaluation.arm_choice import choose_arm, race_arms


def choose(means, noise, seed, episodes=100, method=choose_arm):
    rng, rounds = np.random.default_rng(seed), []

    def play_round(arms):
        rounds.append(list(arms))
        return {arm: rng.normal(means[arm], noise, episodes // len(arms)).tolist() for arm in arms}

    return method(len(means), play_round), rounds


@pytest.mark.parametrize("count", [2, 3, 8, 32])
def test_a_clearly_better_arm_is_found_in_at_most_three_rounds(count):
    for best in range(count):
        arm, rounds = choose(np.eye(count)[best], noise=0.2, seed=best)
        assert arm == best
        assert len(rounds) <= 3


def test_luck_among_many_worse_arms_does_not_displace_arm_0():
    means = [1.0] + [0.5] * 31  # In the first round, one of these nearly always leads.
    assert {choose(means, noise=1, seed=seed)[0] for seed in range(100)} == {0}


def test_arms_that_all_score_the_same_cost_one_round():
    assert choose(np.zeros(32), noise=0, seed=0) == (0, [list(range(32))])


def test_a_race_has_no_favourite_and_plays_on_only_while_arms_are_close():
    def race(means, noise, seed=0, episodes=16):
        return choose(means, noise, seed, episodes, race_arms)

    assert race([1, 1, 1], noise=0) == (0, [[0, 1, 2]])
    assert race([0, 0, 0], noise=0) == (2, [[0, 1, 2]])
    assert race([0, 1, 0], noise=0.1) == (1, [[0, 1, 2]])
    assert race([1, 1, -9], noise=1)[1] == [[0, 1, 2], [0, 1], [0, 1]]
    assert len(race([1, 1, 1], noise=1, episodes=100)[1]) == 1
    # After 21 episodes each, a gap of half a deviation is 1.6 standard errors.
    winners = [race([0.5, 1, -9], noise=1, seed=seed)[0] for seed in range(200)]
    assert winners.count(1) > 180


def test_the_evaluators_arm_reaches_the_last_round_though_it_began_with_bad_luck():
    def play_round(arms):
        best = 5 if len(arms) <= 3 else 7
        return {arm: [float(arm == best)] * 4 for arm in arms}

    assert choose_arm(32, play_round, favourite=5) == 5
    assert choose_arm(32, play_round) == 0
