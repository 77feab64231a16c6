import numpy as np
import pytest
from dm_env import specs

from agent57_acme.algorithm.novelty.levels import Features, shrink
from agent57_acme.algorithm.novelty.rare_changes import RareChanges, relative_surprise
from agent57_acme.config import Config
from agent57_acme.environments.spec import Categories, Frames, Spec


def rare_changes(observation_spec):
    return RareChanges(Features(Spec(observation_spec, specs.DiscreteArray(2)), Config()))


def surprises(changes, counts, observations, firsts=(0,)):
    episode, paid = changes.new_episodes(1), []
    for time, observation in enumerate(observations):
        first = np.array([time in firsts])
        surprise, episode = changes.reward(counts, episode, np.array([observation]), first)
        paid.append(float(surprise[0]))
    return paid


@pytest.fixture(scope="module")
def switches():
    """In 200,000 steps, switch 0 came on 399 times, and switch 1 on half of all steps."""
    changes = rare_changes(Categories((2,), np.int32, 0, 1))
    after, weight = np.array([[1, 0], [0, 0], [0, 1]]), np.float32([399, 99_601, 100_000])
    counts = changes.count(changes.initial_counts(), 0 * after, after, np.zeros(3), weight)
    return changes, counts._replace(typical_surprise=100.0)


def test_surprise_is_the_root_of_the_summed_intervals_beyond_100_steps(switches):
    # Switch 0 comes on every 200,000 / (399 + 1) steps. Neither has ever gone off.
    paid = surprises(*switches, [[0, 0], [1, 1], [0, 0]])
    np.testing.assert_allclose(paid, np.sqrt([0, 500 - 100, 2 * (200_000 - 100)]) / 100, rtol=1e-5)


def test_an_event_is_paid_once_in_each_episode(switches):
    paid = surprises(*switches, [[0, 0], [1, 0]] * 3, firsts=(0, 4))
    np.testing.assert_allclose(paid[1::2], [0.2, 0, 0.2], rtol=1e-5)


def test_a_young_run_is_overpaid_so_that_the_learner_can_cut_its_rewards_to_size():
    changes = rare_changes(Categories((2,), np.int32, 0, 1))
    counts = changes.initial_counts()
    assert surprises(changes, counts, [[0, 0], [1, 1], [0, 0], [1, 1]]) == [30, 30, 30, 0]
    counts = counts._replace(transitions=1000.0, typical_surprise=100.0)
    assert surprises(changes, counts, [[0, 0], [1, 1]])[1] == pytest.approx(199_800**0.5 / 100)
    now = changes.most_reward(counts, np.array([[[0, 0], [1, 1]]]))
    np.testing.assert_allclose(now, [[1800**0.5 / 100]], rtol=1e-6)


@pytest.mark.parametrize(("transitions", "unit"), [(5e3, 2), (5e4, 10), (1e7, 20)])
def test_slight_surprises_are_not_magnified_once_a_run_knows_that_nothing_is_rare(
    switches, transitions, unit
):
    counts = switches[1]._replace(transitions=transitions, typical_surprise=2.0)
    assert relative_surprise(4.0, counts) == pytest.approx(4 / unit)


def test_a_number_that_changes_at_random_is_never_surprising():
    changes, rng = rare_changes(specs.Array((50,), np.float32)), np.random.default_rng(0)
    before, after = rng.normal(size=(2, 2000, 50)).astype(np.float32)
    counts = changes.count(changes.initial_counts(), before, after, np.zeros(2000), np.ones(2000))
    counts = counts._replace(typical_surprise=1.0)
    assert not any(surprises(changes, counts, before[:5]))
    assert all(surprises(changes, counts._replace(change_rate=np.zeros(50)), before[:5]))


def test_an_image_is_averaged_over_squares():
    image = np.zeros((1, 43, 42, 1), np.uint8)  # Squares of 3, and the last row is dropped.
    image[0, 3:6, :4] = image[0, 42] = 90
    expected = np.zeros((1, 14, 14, 1))
    expected[0, 1, :2, 0] = 90, 30
    np.testing.assert_array_equal(shrink(image), expected)


def test_the_layout_of_an_image_does_not_change_its_levels():
    image = np.random.default_rng(0).integers(256, size=(1, 40, 44, 3), dtype=np.uint8)
    last, first = map(
        rare_changes, (specs.Array((40, 44, 3), np.uint8), Frames((3, 40, 44), np.uint8))
    )
    np.testing.assert_array_equal(
        last.levels(last.initial_counts(), image),
        first.levels(first.initial_counts(), image.transpose(0, 3, 1, 2)),
    )
