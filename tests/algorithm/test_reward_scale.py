import numpy as np
import pytest
from helpers import debug_config, make_steps

from agent57_acme.algorithm.reward_scale import (
    initial_reward_scale,
    scale_rewards,
    update_reward_scale,
)

CONFIG = debug_config(
    "fast", {"intrinsic.scale": 0.5, "arms.gamma_max": 0.99, "arms.intrinsic_gamma": 0.8}
)


def scaled(*batches):
    """Returns the last batch, scaled by the averages over all of them."""
    scale = initial_reward_scale()
    for steps in batches:
        scale = update_reward_scale(scale, steps)
    return scale_rewards(scale, batches[-1], CONFIG)


def test_the_unit_is_the_root_mean_square_of_positive_rewards():
    steps = scaled(make_steps(2, extrinsic_reward=[1, 0]), make_steps(2, extrinsic_reward=[7, -20]))
    np.testing.assert_allclose(steps.extrinsic_reward, [7 / 5, -20 / 5], rtol=1e-6)


def test_with_costs_alone_the_unit_is_the_return_of_paying_for_ever():
    steps = scaled(make_steps(3, extrinsic_reward=[-1, 0, -7]))
    np.testing.assert_allclose(steps.extrinsic_reward, [-1 / 500, 0, -7 / 500], rtol=1e-5)


def test_a_reward_that_the_learner_has_not_met_counts_as_its_sign():
    steps = make_steps(3, extrinsic_reward=[1000, 0, -0.001])
    actual = scale_rewards(initial_reward_scale(), steps, CONFIG)
    np.testing.assert_array_equal(actual.extrinsic_reward, [1, 0, -1])


def test_intrinsic_rewards_are_centred_and_first_steps_are_left_out():
    steps = scaled(make_steps(3, intrinsic_reward=[99, 1, 5], first=[True, False, False]))
    np.testing.assert_allclose(steps.intrinsic_reward, [0, -0.5, 0.5], rtol=1e-6)


@pytest.mark.parametrize(
    ("rewards", "discount", "forfeits"),
    [
        ([0, 0], 0, True),
        ([1, -1], 0, True),
        ([0, 1], 0, False),
        ([0, 0], 1, False),
        ([-1, 0], 0, False),
    ],
    ids=["death", "loss", "goal", "time_limit", "only_costs"],
)
def test_only_a_failure_forfeits_the_mean_reward_of_later_steps(rewards, discount, forfeits):
    fields = {"extrinsic_reward": rewards, "discount": [1, discount], "last": [False, True]}
    steps = scaled(make_steps(2, intrinsic_reward=[1, 5], **fields))
    # The mean is 3 and the deviation 2. Later steps would have earned 3 × 0.8 / (1 - 0.8) = 12.
    np.testing.assert_allclose(steps.intrinsic_reward, [-0.5, 0.25 * (2 - 12 * forfeits)], 1e-5)


def test_a_constant_intrinsic_reward_is_worth_nothing():
    assert not scaled(make_steps(7, intrinsic_reward=0.1)).intrinsic_reward.any()


@pytest.mark.parametrize("factor", [1e-3, 1e3])
@pytest.mark.parametrize("highest", [0, 1], ids=["costs", "both_signs"])
def test_the_units_of_both_rewards_do_not_matter(factor, highest):
    extrinsic, intrinsic = np.random.default_rng(0).uniform(-1, highest, (2, 3, 20))
    plain, multiplied = (
        scaled(
            *(
                make_steps(20, extrinsic_reward=k * e, intrinsic_reward=k * i)
                for e, i in zip(extrinsic, intrinsic, strict=True)
            )
        )
        for k in (1, factor)
    )
    np.testing.assert_allclose(multiplied, plain, rtol=1e-4, atol=1e-6)
