import functools

import jax
import numpy as np
import pytest
from helpers import (
    GOLDEN,
    debug_networks,
    end_episode,
    quick_jit,
    random_like,
    random_steps,
    random_weights,
)

from agent57_acme.algorithm.acting import act, initial_acting_state

TIME, BATCH, START = 12, 3, 4
EPSILON = np.array([0, 0.4, 1], np.float32)


@functools.cache
def acted(networks):
    """Returns observations [B, T], and each step's completed step, values and earlier state."""
    arms = networks.config.arms.count
    steps = random_steps(0, (TIME, BATCH), arms=arms)
    steps.first[0] = True
    end_episode(steps, START - 1, row=0)
    end_episode(steps, 7, row=1, discount=1)
    steps.first[10, 1] = True
    steps.arm[:], steps.arm[8:, 1] = arms - 1, arms // 2
    observations = random_like(networks.spec.blank_observation(BATCH, TIME), 0)
    uniform = np.random.default_rng(0).random((TIME, BATCH), np.float32)

    step, history = quick_jit(functools.partial(act, networks)), []
    state, weights = initial_acting_state(networks, BATCH, {}), random_weights(networks)
    for t in range(TIME):
        inputs = observations[:, t], steps._make(x[t] for x in steps), EPSILON, uniform[t]
        before = state.core
        state, completed, (q, *_), _ = step(weights, state, *inputs)
        history.append((completed, q, before))
    return observations, *jax.tree.map(lambda *x: np.stack(x), *history)


def assert_unroll_agrees_with_acting(networks):
    observations, steps, q, states = acted(networks)
    steps = steps._make(x[START:] for x in steps)
    params = random_weights(networks).q, random_weights(networks, seed=1).q
    unroll = quick_jit(networks.q.unroll)

    def values(params, state):
        both, _ = unroll(params, (state, state), observations[:, START:], steps)
        return [np.array(x) for x in both]

    online, target = values(params, states[START])
    np.testing.assert_allclose(online, q[START:], atol=1e-4)
    np.testing.assert_allclose(values(params[::-1], states[START])[0], target, atol=1e-4)

    # The stored state matters until the first reset, and not after it.
    forgetful, _ = values(params, np.zeros_like(states[START]))
    differs = np.abs(forgetful - online).max(axis=(2, 3)) > 0
    assert differs[0].tolist() == [False, True, True]
    assert not differs[np.cumsum(steps.first, axis=0) > 0].any()


@pytest.mark.parametrize("algorithm", ["agent57", "r2d2"])
def test_acting_and_unrolling_give_the_same_values_across_episode_ends(algorithm):
    assert_unroll_agrees_with_acting(debug_networks(algorithm))


def test_acting_and_unrolling_agree_with_layer_norm():
    assert_unroll_agrees_with_acting(debug_networks("ngu", {"network.layer_norm": True}))


def test_acting_and_unrolling_agree_with_a_shared_trunk():
    assert_unroll_agrees_with_acting(debug_networks("agent57", {"network.shared_trunk": True}))


def test_actions_are_epsilon_greedy_on_the_mixed_values():
    _, steps, q, _ = acted(debug_networks())
    beta = np.array(GOLDEN["arms"]["beta"])[steps.arm]
    greedy = steps.action == (q[:, :, 0] + beta[..., None] * q[:, :, 1]).argmax(axis=-1)
    assert greedy[:, 0].all()
    assert not greedy[:, 1].all()
    np.testing.assert_allclose(steps.behaviour_prob, (1 - EPSILON) * greedy + EPSILON / 4, 1e-6)


def test_the_intrinsic_stream_decides_when_the_extrinsic_is_flat():
    networks = debug_networks()
    weights = random_weights(networks)
    flat = {**weights.q, "extrinsic": jax.tree.map(np.zeros_like, weights.q["extrinsic"])}
    step = random_steps(0, (16,))._replace(arm=np.full(16, 31))
    observation, zeros = random_like(np.zeros((16, 4)), 0, scale=5), np.zeros(16, np.float32)
    state = initial_acting_state(networks, 16, {})
    _, step, (q, *_), _ = quick_jit(functools.partial(act, networks))(
        weights._replace(q=flat), state, observation, step, zeros, zeros
    )
    assert step.action.any()
    np.testing.assert_array_equal(step.action, q[:, 1].argmax(axis=-1))


def test_intrinsic_reward_is_scaled_and_is_0_on_a_first_step():
    _, steps, _, _ = acted(debug_networks())
    _, halved, _, _ = acted(debug_networks("ngu", {"intrinsic.scale": 0.5}))
    np.testing.assert_array_equal(steps.intrinsic_reward == 0, steps.first)
    # An episode's second step has one neighbour, at exactly the mean distance.
    expected = 1 / (np.sqrt(1e-4 / (1 - 0.008 + 1e-4)) + 0.001)
    np.testing.assert_allclose(steps.intrinsic_reward[1], expected, rtol=1e-4)
    np.testing.assert_allclose(halved.intrinsic_reward[1], expected / 2, rtol=1e-4)


def test_the_lstm_sees_the_previous_action_rescaled_rewards_and_arm():
    networks = debug_networks("agent57", {"arms.count": 3})
    steps = random_steps(0, (2,))._replace(
        previous_action=np.array([-1, 2]),
        extrinsic_reward=np.array([0.0, -3.0]),
        intrinsic_reward=np.array([0.0, 8.0]),
        arm=np.array([0, 2]),
    )
    expected = [[0, 0, 0, 0, 0, 0, 1, 0, 0], [0, 0, 1, 0, -1.003, 2.008, 0, 0, 1]]
    np.testing.assert_allclose(quick_jit(networks.q.context)(steps), expected, rtol=1e-6)
