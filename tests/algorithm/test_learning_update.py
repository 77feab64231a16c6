import functools

import jax
import numpy as np
import pytest
from helpers import (
    assert_trees_close,
    debug_config,
    debug_networks,
    largest,
    largest_difference,
    quick_jit,
    random_sequences,
    random_weights,
)

from agent57_acme.algorithm.agent_networks import Weights
from agent57_acme.algorithm.intrinsic import choose_transitions
from agent57_acme.algorithm.learning import (
    LearnerState,
    initial_learner_state,
    sequence_loss,
    update,
    with_online,
)
from agent57_acme.algorithm.loss import q_loss
from agent57_acme.algorithm.optimisers import clip_each_network, learning_rate, q_optimiser
from agent57_acme.environments.steps import columns, unpack

pytestmark = pytest.mark.slow

UNIFORM = np.ones(4, np.float32)


def test_the_extrinsic_network_gets_no_gradient_from_the_intrinsic_loss():
    networks = debug_networks()
    sequences = random_sequences(networks, 0)
    online, target, other = (random_weights(networks, seed).q for seed in range(3))
    gradient = quick_jit(jax.grad(functools.partial(sequence_loss, networks), (0, 1), has_aux=True))
    (before, d_target), _ = gradient(online, target, sequences, UNIFORM)
    assert largest(d_target) == 0
    assert all(largest(leaf) > 0 for leaf in jax.tree.leaves(before))

    # Another target network changes one stream's errors, and leaves the policy alone.
    for changed, unchanged in [("intrinsic", "extrinsic"), ("extrinsic", "intrinsic")]:
        (after, _), _ = gradient(online, {**target, changed: other[changed]}, sequences, UNIFORM)
        assert largest_difference(after[changed], before[changed]) > 0.1
        assert largest_difference(after[unchanged], before[unchanged]) == 0


def test_burn_in_warms_up_both_networks_and_gives_no_gradient():
    networks = debug_networks("r2d2")
    sequences, burn_in = random_sequences(networks, 0), networks.config.replay.burn_in_length
    params = random_weights(networks).q, random_weights(networks, 1).q
    steps = unpack(sequences.packed_steps)
    trained_steps = steps._make(x[burn_in:] for x in steps)
    warm_up = sequences.observation[:, :burn_in], steps._make(x[:burn_in] for x in steps)
    _, warm = quick_jit(networks.q.unroll)(params, (sequences.core_state,) * 2, *warm_up)

    def from_warm_state(online):
        observation = sequences.observation[:, burn_in:]
        values, _ = networks.q.unroll((online, params[1]), warm, observation, trained_steps)
        return q_loss(*values, trained_steps, UNIFORM, networks.config)[0]

    def with_burn_in(online):
        return sequence_loss(networks, online, params[1], sequences, UNIFORM)[0]

    assert burn_in > 0
    assert_trees_close(
        quick_jit(jax.value_and_grad(with_burn_in))(params[0]),
        quick_jit(jax.value_and_grad(from_warm_state))(params[0]),
    )


def test_a_share_of_the_batch_trains_arm_0_as_if_it_had_played():
    def priorities(share, arms):
        networks = debug_networks(overrides={"learner.arm_0_share": share})
        sequences = random_sequences(networks, 0)
        columns(sequences.packed_steps).arm[:] = np.array(arms)[:, None]
        state = quick_jit(initial_learner_state, static_argnums=0)(networks, jax.random.PRNGKey(0))
        return quick_jit(update, static_argnums=0)(networks, state, sequences, UNIFORM)[1]

    lent = priorities(0.5, [31] * 4)
    np.testing.assert_allclose(lent, priorities(0.0, [0, 0, 31, 31]), rtol=1e-5)
    assert not np.allclose(lent, priorities(0.0, [31] * 4), rtol=1e-2)


def test_the_learning_rate_halves_when_told_and_stops_at_a_tenth():
    updates = np.array([0, 100, 300, 10**6])
    falling = debug_config(overrides={"learner.learning_rate_halving": 100}).learner
    np.testing.assert_allclose(learning_rate(falling, updates), [1e-4, 5e-5, 2.5e-5, 1e-5], 1e-6)
    np.testing.assert_allclose(learning_rate(debug_config().learner, updates), 1e-4, 1e-6)


def test_averaged_weights_are_a_plain_mean_at_first_and_then_a_moving_one():
    config = debug_config("fast", {"learner.target_period": 4}).learner
    state = LearnerState(Weights(99.0, None, None, None), *[None] * 5)
    averages = []
    for updates, online in enumerate([8.0, 4.0, 0.0, 0.0, 11.0], start=1):
        state = with_online(state._replace(updates=updates), online, config)
        averages.append(state.weights.q)
    np.testing.assert_allclose(averages, [8, 6, 4, 3, 3 + (11 - 3) / 4], rtol=1e-6)


def test_muon_evens_out_a_large_matrix_and_leaves_the_rest_to_adam():
    config = debug_config("fast").learner
    gradient = np.diag(np.geomspace(1, 10, 64)).astype(np.float32)
    gradient[0, 1] = 0.01
    gradients = {"torso": gradient, "arm_values": gradient, "small": gradient[:8]}
    optimiser = q_optimiser(config)
    change, _ = quick_jit(optimiser.update)(gradients, optimiser.init(gradients), gradients)
    steps = {name: -np.array(each) / config.learning_rate for name, each in change.items()}
    first_step = 1 + 0.9 * 0.1 / (1 - 0.9**2)  # Of Adam with Nesterov momentum.
    for name in ("arm_values", "small"):
        np.testing.assert_allclose(steps[name], first_step * np.sign(gradients[name]), atol=2e-3)
    sizes = np.linalg.svd(steps["torso"], compute_uv=False) / (config.muon_step * 0.2 * 64**0.5)
    assert 0.6 < sizes.min() < sizes.max() < 1.25  # Four Newton-Schulz steps come this near to 1.
    assert abs(steps["torso"][0, 1]) < 0.1


def test_each_network_is_clipped_alone():
    gradients = {"extrinsic": {"w": 3.0, "b": 4.0}, "intrinsic": {"w": 300.0, "b": 400.0}}
    clipped, norms = quick_jit(lambda x: clip_each_network(x, 40))(gradients)
    assert_trees_close(clipped, {"extrinsic": {"w": 3, "b": 4}, "intrinsic": {"w": 24, "b": 32}})
    assert_trees_close(norms, {"extrinsic_gradient": 5, "intrinsic_gradient": 500})


def test_transitions_come_from_every_position_and_pair_an_action_with_its_result():
    sequences = random_sequences(debug_networks(), 0, batch=2)  # Step 4 of the first is last.
    positions, steps = np.arange(16).reshape(2, 8), unpack(sequences.packed_steps)
    choose = quick_jit(choose_transitions, static_argnums=3)
    chosen = choose(positions, steps, jax.random.PRNGKey(0), 100)
    position = np.array(chosen.observation)
    assert set(position) == set(range(16)) - {7, 15}
    np.testing.assert_array_equal(chosen.next_observation, position + 1)
    np.testing.assert_array_equal(chosen.valid, position != 4)
    np.testing.assert_array_equal(
        chosen.action, columns(sequences.packed_steps).action.ravel()[position]
    )
