import functools

import jax
import numpy as np
import pytest
from helpers import debug_config, end_episode, make_steps, quick_jit, random_like, random_steps

from agent57_acme.algorithm.loss import importance_weights, q_loss, td_errors
from agent57_acme.networks.rescaling import rescale

NO_FUTURE = {"arms.gamma_max": 0.0, "arms.gamma_min": 0.0}  # With no reward, δ = -Q.


def loss_and_gradients(config, online, target, steps, probability=None):
    probability = np.ones(online.shape[1]) if probability is None else probability
    function = jax.value_and_grad(functools.partial(q_loss, config=config), (0, 1), has_aux=True)
    (loss, output), gradients = quick_jit(function)(online, target, steps, np.array(probability))
    return loss, output.priority, *map(np.array, gradients)


def values(taken):
    """Turns the values [T, B] of action 0 into [T, B, 1, 2]."""
    return np.stack([taken, np.zeros_like(taken)], axis=-1, dtype=np.float32)[:, :, None]


def test_importance_weights_are_divided_by_the_largest():
    weights = importance_weights(np.array([0.01, 0.04, 0.25]), 0.5)
    np.testing.assert_allclose(weights, [1, 0.5, 0.2])


def test_loss_sums_time_and_averages_the_weighted_batch():
    config = debug_config("r2d2", {**NO_FUTURE, "replay.importance_exponent": 0.5})
    online = values([[1, 2], [3, 50], [-2, 4], [99, 99]])
    steps = make_steps((4, 2))
    end_episode(steps, 1, row=1)
    loss, priority, _, _ = loss_and_gradients(config, online, online, steps, [0.1, 0.4])
    # ½ (1 + 9 + 4) = 7 with weight 1, and ½ (4 + 16) = 10 with weight ½.
    np.testing.assert_allclose(loss, (7 + 5) / 2, rtol=1e-6)
    np.testing.assert_allclose(priority, [0.9 * 3 + 0.1 * 2, 0.9 * 4 + 0.1 * 3], rtol=1e-6)


def test_gradient_is_minus_the_error_on_the_action_taken_and_nothing_else():
    config, steps = debug_config(), random_steps(0, (8, 2))
    end_episode(steps, 2, row=0)
    steps.first[5, 1] = True  # A reset with no last step before it.
    online, target = random_like([np.zeros((8, 2, 2, 4))] * 2, 0)
    errors = np.array(quick_jit(functools.partial(td_errors, config=config))(online, target, steps))
    assert np.argwhere(errors[:, :, 0] == 0).tolist() == [[2, 0], [4, 1]]

    _, _, d_online, d_target = loss_and_gradients(config, online, target, steps)
    taken = np.eye(4)[steps.action[:-1]][:, :, None]
    np.testing.assert_allclose(d_online[:-1], -errors[..., None] * taken / 2, atol=1e-5)
    assert not d_online[-1].any()
    assert not d_target.any()


def test_a_sequence_with_no_transition_has_no_loss_but_can_still_be_sampled():
    online, steps = values([[1], [2], [3]]), make_steps((3, 1), first=True)
    loss, priority, gradient, _ = loss_and_gradients(debug_config("r2d2"), online, online, steps)
    assert loss == 0
    assert not gradient.any()
    assert 0 < priority[0] < 1e-6


def test_normalised_errors_scale_the_loss_but_not_the_priority():
    config = debug_config("r2d2", {**NO_FUTURE, "learner.normalise_errors": True})
    online = values([[10], [70], [0]])  # The root mean square is 50.
    loss, priority, gradient, _ = loss_and_gradients(config, online, online, make_steps((3, 1)))
    np.testing.assert_allclose(loss, (0.2**2 + 1.4**2) / 2, rtol=1e-6)
    np.testing.assert_allclose(gradient[:, 0, 0, 0], [10 / 2500, 70 / 2500, 0], rtol=1e-5)
    np.testing.assert_allclose(priority, [0.9 * 70 + 0.1 * 40], rtol=1e-6)


@pytest.mark.parametrize(
    ("normalise", "beta", "error", "weight"),
    [
        (True, 10.0, 2, 2 / 50),
        (True, 10.0, 0, 0.01 / 50),  # With no reward in sight, novelty still orders replay.
        (True, 0.01, 2, 0.01),
        (False, 10.0, 2, 10.0),
    ],
)
def test_beta_in_a_priority_stops_at_the_ratio_of_scales(normalise, beta, error, weight):
    settings = {"arms.count": 1, "arms.beta_max": beta, "learner.normalise_errors": normalise}
    config = debug_config(overrides=NO_FUTURE | settings)
    # Two sequences of one transition. The root mean squares are `error` and 50.
    online = np.concatenate([values([[error] * 2, [0, 0]]), values([[10, 70], [0, 0]])], axis=2)
    _, priority, _, _ = loss_and_gradients(config, online, online, make_steps((2, 2)))
    np.testing.assert_allclose(priority, [error + weight * 10, error + weight * 70], rtol=1e-6)


def test_every_arms_heads_learn_from_a_sequence_each_for_its_own_greedy_policy():
    settings = {
        "arms.count": 2,
        "arms.beta_max": 1.0,
        "arms.gamma_max": 0.5,
        "arms.gamma_min": 0.5,
        "arms.intrinsic_gamma": 0.25,
        "learner.action_gap": 0.0,
        "learner.normalise_errors": False,
    }
    # Both arms have these values at the second step. Arm 0 would take action 0, and arm 1 action 1.
    extrinsic, intrinsic = [8.0, 4.0], [-12.0, 20.0]
    q = np.zeros((2, 1, 4, 2), np.float32)
    q[1, 0] = rescale(np.array([extrinsic, intrinsic] * 2))
    steps = make_steps((2, 1), arm=1)
    _, _, gradient, _ = loss_and_gradients(debug_config("fast", settings), q, q, steps)
    returns = np.array([0.5 * 8, 0.25 * -12, 0.5 * 4, 0.25 * 20])
    np.testing.assert_allclose(gradient[0, 0, :, 0], -rescale(returns) / 2, rtol=1e-3)
