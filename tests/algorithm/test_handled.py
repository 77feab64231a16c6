import jax
import numpy as np
import pytest
from dm_env import specs

from agent57_acme.algorithm.novelty.handled import (
    handling_scores,
    initial_handling,
    pair_levels,
    update_handling,
)
from agent57_acme.algorithm.novelty.levels import Features
from agent57_acme.algorithm.novelty.rare_changes import RareChanges
from agent57_acme.algorithm.novelty.untried_actions import ActionCounts
from agent57_acme.config import load_config
from agent57_acme.environments.spec import Categories, Spec

SWITCHES = Categories((2,), np.int32, 0, 1)
ALL_BUT_BOTH = np.array([[0, 0], [0, 1], [1, 0]])
NEITHER_THEN_BOTH = np.array([[0, 0], [1, 1]])


def features(observation_spec, handled):
    config = load_config("fast,small", {"intrinsic.handled_features": handled})
    return Features(Spec(observation_spec, specs.DiscreteArray(2)), config)


def test_a_score_is_the_largest_share_of_what_one_action_causes():
    # Action 0 changes three features and action 1 only one. The last feature changes by itself.
    changes = np.float32([[60, 60, 60, 0, 95], [0, 0, 0, 30, 180], [0, 0, 0, 0, 0]])
    scores = handling_scores(changes, taken=np.float32([100, 200, 0]))
    np.testing.assert_allclose(scores, [0.3, 0.3, 0.3, 0.6, 0], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_noise_scores_nothing_however_often_or_seldom_an_idle_action_is_taken(seed):
    taken = np.array([10**6, 10**6, 10**4, 30])
    noise = np.random.default_rng(seed).binomial(taken[:, None], 0.5, (4, 20))
    scores = handling_scores(np.float32(np.c_[[500, 0, 0, 0], noise]), np.float32(taken))
    np.testing.assert_allclose(scores, [500 / 520] + [0] * 20, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_rare_action_changes_is_found_among_a_shifting_view_and_noise(seed):
    rng, count = np.random.default_rng(seed), 20_000
    held, ahead, number = rng.choice(40, 3, replace=False)
    action = rng.integers(3, size=count)
    view = (action == 0)[:, None] & (rng.random((count, 40)) < 0.6)
    view[:, [held, ahead, number]] |= ((action == 1) & (rng.random(count) < 0.1))[:, None]
    changed, is_category = np.hstack([view, rng.random((count, 20)) < 0.8]), np.arange(60) != number
    handling = initial_handling(3, is_category, handled=2)
    handling = update_handling(handling, changed, action, np.ones(count), is_category)
    assert set(handling.handled.tolist()) == {held, ahead}


def test_a_pairs_level_does_not_depend_on_the_order_of_the_features():
    values = np.random.default_rng(0).choice(1000, (1, 8), replace=False)
    levels, reordered = (np.sort(pair_levels(each)) for each in (values, values[:, ::-1]))
    np.testing.assert_array_equal(levels, reordered)
    assert len(np.unique(levels)) == 28


@pytest.mark.parametrize(("handled", "surprise"), [(0, 0), (8, (10 * (180_000 - 100)) ** 0.5)])
def test_two_common_levels_are_surprising_when_they_first_meet(handled, surprise):
    changes = RareChanges(features(SWITCHES, handled))
    before, after = np.repeat(ALL_BUT_BOTH, 3, axis=0), np.tile(ALL_BUT_BOTH, (3, 1))
    counts = changes.count(changes.initial_counts(), before, after, np.zeros(9), np.full(9, 2e4))
    paid = changes.most_reward(counts._replace(typical_surprise=100.0), NEITHER_THEN_BOTH[None])
    np.testing.assert_allclose(paid, [[surprise / 100]], rtol=1e-5)


@pytest.mark.parametrize(("handled", "expected"), [(0, [7**-0.5, 0.5]), (8, [0.5, 1])])
def test_an_action_is_untried_where_two_common_levels_first_meet(handled, expected):
    cut = features(SWITCHES, handled)
    tried, state = ActionCounts(cut, action_count=2), ([None], cut.initial_handling())
    levels = cut.levels(*state, ALL_BUT_BOTH)
    table = tried.add(tried.initial_table(), levels, np.zeros(3, int), np.full(3, 3.0))
    optimism = tried.optimism(table, cut.levels(*state, NEITHER_THEN_BOTH), ~cut.is_category)
    np.testing.assert_allclose(optimism[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "observation_spec",
    [
        specs.Array((64, 64, 1), np.uint8),
        {"position": specs.Array((4,), np.float32), "gear": specs.DiscreteArray(3)},
    ],
)
def test_nothing_is_paired_or_stored_with_fewer_than_two_categories(observation_spec):
    paired, plain = (RareChanges(features(observation_spec, n)).initial_counts() for n in (8, 0))
    assert jax.tree.map(np.shape, paired) == jax.tree.map(np.shape, plain)
