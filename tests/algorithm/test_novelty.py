"""The learned parts of the intrinsic rewards: RND's predictor and NGU's embedding."""

import jax
import numpy as np
import optax
import pytest
from helpers import assert_trees_close, debug_networks, quick_jit, random_like, random_weights

from agent57_acme.algorithm.intrinsic import Transitions
from agent57_acme.algorithm.novelty.rnd import RandomDistillation

MOVES = 0.5 * np.eye(4, dtype=np.float32)
RND, NGU = debug_networks("rnd"), debug_networks("ngu")


def familiar(seed, *shape):
    return np.random.default_rng(seed).uniform(0, 1, (*shape, 4)).astype(np.float32)


def transitions(seed, *shape):
    observation = familiar(seed, *shape)
    action = np.random.default_rng(seed + 1).integers(4, size=shape)
    return Transitions(observation, action, observation + MOVES[action], np.ones(shape, bool))


def reward_of(networks, params, statistics, observations):
    """Returns the rewards and metrics [T, B] of one episode [T, B, ...]."""

    def step(state, observation):
        first = np.zeros(len(observation), bool)
        reward, state, metrics = networks.intrinsic.reward(
            params, statistics, state, observation, first
        )
        return state, (reward, metrics)

    state = networks.intrinsic.initial_state(observations.shape[1], {})
    return quick_jit(lambda *inputs: jax.lax.scan(step, *inputs))(state, observations)[1]


@pytest.fixture(scope="module")
def fresh():
    return quick_jit(NGU.intrinsic.init)(jax.random.PRNGKey(0))


@pytest.fixture(scope="module")
def trained(fresh):
    optimiser = optax.adam(1e-2)

    def step(carry, batch):
        params, statistics, moments = carry
        gradient = jax.grad(NGU.intrinsic.loss, has_aux=True)
        gradients, (statistics, metrics) = gradient(params, statistics, batch)
        change, moments = optimiser.update(gradients, moments)
        return (optax.apply_updates(params, change), statistics, moments), metrics

    run = quick_jit(lambda p, s, batches: jax.lax.scan(step, (p, s, optimiser.init(p)), batches))
    (params, statistics, _), metrics = run(*fresh, transitions(0, 800, 32))
    return params, statistics, metrics


def test_before_the_first_update_alpha_is_1_and_rnd_rewards_nothing(fresh):
    params, statistics = fresh
    rnd, observations = RandomDistillation(NGU.spec, NGU.config), familiar(0, 1, 8)
    alpha = quick_jit(rnd.multiplier)(params["predictor"], statistics, observations[0])
    np.testing.assert_array_equal(alpha, 1)
    reward, _ = reward_of(RND, params["predictor"], statistics, observations)
    np.testing.assert_array_equal(reward, 0)


def test_alpha_rises_on_new_states_and_multiplies_the_episodic_reward(trained):
    params, statistics, _ = trained
    seen = transitions(5, 2, 50).next_observation
    reward, metrics = reward_of(NGU, params, statistics, np.concatenate([seen, seen - 3]))
    lifelong = np.array(metrics["lifelong_novelty"])
    assert np.median(lifelong[:2]) < 1.1
    assert lifelong[2:].mean() > 4
    assert (lifelong.min(), lifelong.max()) == (1, 5)
    assert (reward[1:] > 0).all()
    np.testing.assert_allclose(reward, metrics["episodic_novelty"] * lifelong, rtol=1e-6)


def test_the_predictor_learns_and_the_random_network_does_not(fresh, trained):
    _, statistics, metrics = trained
    assert metrics["rnd_error"][-1] < 0.1 * metrics["rnd_error"][0]
    assert_trees_close(statistics["target"], fresh[1]["target"], rtol=0, atol=0)


def test_the_embedding_learns_to_predict_actions(fresh, trained):
    params, _, metrics = trained
    assert metrics["action_accuracy"][:3].mean() < 0.5
    assert metrics["action_accuracy"][-20:].mean() > 0.95
    moved = jax.tree.map(lambda a, b: (a != b).any(), params["embedding"], fresh[0]["embedding"])
    assert all(jax.tree.leaves(moved))


def test_the_classifier_ignores_pairs_from_two_episodes(fresh):
    loss = quick_jit(lambda batch: NGU.intrinsic.loss(*fresh, batch)[1][1]["action_loss"])
    batch = transitions(0, 8)._replace(valid=np.arange(8) < 5)

    def with_other_actions(rows):
        return batch._replace(action=np.where(rows, (batch.action + 1) % 4, batch.action))

    assert loss(with_other_actions(~batch.valid)) == loss(batch)
    assert loss(with_other_actions(batch.valid)) != loss(batch)
    assert loss(batch._replace(valid=np.zeros(8, bool))) == 0


def numpy_error(predictor, target, observation):
    def project(params):
        hidden = np.maximum(observation @ params["mlp"]["w"] + params["mlp"]["b"], 0)
        return hidden @ params["output"]["w"] + params["output"]["b"]

    return np.sum((project(predictor) - project(target)) ** 2, axis=-1)


def test_rnd_normalises_by_unbiased_exponential_averages():
    _, params, statistics, *_ = random_weights(RND)
    loss, errors = quick_jit(RND.intrinsic.loss), []
    for scale in (1, 3):
        batch = transitions(0, 16)._replace(next_observation=scale * familiar(scale, 16))
        errors.append(numpy_error(params, statistics["target"], batch.next_observation))
        _, (statistics, _) = loss(params, statistics, batch)
    mean = np.average(np.mean(errors, axis=1), weights=[0.99, 1])
    std = np.average(np.std(errors, axis=1), weights=[0.99, 1])

    observations = random_like(np.zeros((1, 8, 4)), 0)
    error = numpy_error(params, statistics["target"], observations[0])
    reward, _ = reward_of(RND, params, statistics, observations)
    alpha = quick_jit(RND.intrinsic.multiplier)(params, statistics, observations[0])
    assert_trees_close([reward[0], alpha], [error / std, 1 + (error - mean) / std])


def test_rnd_rewards_nothing_after_training_on_a_constant_screen():
    _, params, statistics, *_ = random_weights(RND)
    batch = transitions(0, 16)._replace(next_observation=np.full((16, 4), 0.7, np.float32))
    _, (statistics, _) = quick_jit(RND.intrinsic.loss)(params, statistics, batch)
    reward, _ = reward_of(RND, params, statistics, batch.next_observation[None])
    np.testing.assert_array_equal(reward, 0)


def test_the_mean_distance_is_carried_to_a_new_actor():
    state = NGU.intrinsic.initial_state(2, {})._replace(
        mean_distance=np.array([1.0, 3.0]), distance_count=np.array([10.0, 30.0])
    )
    restored = NGU.intrinsic.initial_state(3, NGU.intrinsic.carry(state))
    assert restored.mean_distance.tolist() == [2] * 3
    assert restored.distance_count.tolist() == [20] * 3
