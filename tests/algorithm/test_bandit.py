import numpy as np
from helpers import GOLDEN

from agent57_acme.algorithm.bandit import SlidingWindowBandit


def make_bandit(arms, window=160, epsilon=0.0, bonus=1.0, first_arm=0):
    return SlidingWindowBandit(arms, window, epsilon, bonus, np.random.default_rng(0), first_arm)


def play(bandit, payoffs):
    chosen = []
    for payoff in payoffs:
        chosen.append(bandit.choose())
        bandit.record(chosen[-1], payoff[chosen[-1]])
    return chosen


def test_choices_match_golden():
    golden = GOLDEN["bandit"]
    bandit = make_bandit(3, golden["window"], golden["epsilon"], golden["bonus"])
    assert play(bandit, golden["payoff"]) == golden["chosen"]


def test_every_arm_is_played_once_from_the_first_arm_whatever_epsilon():
    assert play(make_bandit(4, epsilon=1.0, first_arm=6), np.zeros((4, 4))) == [2, 3, 0, 1]


def test_bonus_falls_with_the_root_of_the_count():
    # Arm 1 scores 0 + 1 / √1. Arm 0 scores 0.48 + 1 / √n: 1.06 at n = 3, and 0.98 at n = 4.
    assert play(make_bandit(2), [[0.48, 0]] * 6) == [0, 1, 0, 0, 0, 1]


def test_follows_a_best_arm_that_moves():
    bandit, rng = make_bandit(32, epsilon=0.5), np.random.default_rng(1)
    for best in (3, 28, 11):
        payoffs = rng.normal(0, 0.5, (600, 32)) + 5 * (np.arange(32) == best)
        share = np.mean(np.array(play(bandit, payoffs)[300:]) == best)
        assert bandit.best_arm() == best
        assert 0.35 < share < 0.6  # Half of all choices are uniform.


def test_best_arm_is_0_until_every_arm_is_tried():
    bandit, best = make_bandit(3), []
    for _ in range(3):
        play(bandit, [[0, 9, 1]])
        best.append(bandit.best_arm())
    assert best == [0, 0, 1]


def test_an_arm_that_left_the_window_does_not_beat_negative_returns():
    bandit = make_bandit(3, window=3)
    play(bandit, [[-1, -7, -5]] * 3)
    bandit.record(1, -7)
    assert bandit.best_arm() == 2


def relative_bandit():
    return SlidingWindowBandit(3, 50, 0.3, 1.0, np.random.default_rng(0), relative=True)


def test_a_relative_bandit_explores_most_until_returns_differ():
    assert play(relative_bandit(), np.full((8, 3), -5)) == [0, 1, 2, 2, 2, 2, 2, 2]


def test_a_relative_bandit_chooses_alike_in_any_unit():
    payoffs = np.random.default_rng(1).normal([0, 1, 0], 0.3, (200, 3))
    small, plain, large = (play(relative_bandit(), unit * payoffs) for unit in (1e-3, 1, 1e3))
    assert small == plain == large
    assert np.bincount(plain).argmax() == 1


def test_a_relative_bandit_gives_its_random_picks_to_the_last_arm_while_there_are_only_costs():
    def shares(payoffs):
        return np.bincount(play(relative_bandit(), np.tile(payoffs, (3000, 1)))) / 3000

    np.testing.assert_allclose(shares([0, -1, -1])[2], 0.3, atol=0.03)
    np.testing.assert_allclose(shares([1, 0, 0])[2], 0.1, atol=0.03)
