"""Lifelong novelty measured by the learner, and an embedding that stays random."""

import jax
import numpy as np
import pytest
from helpers import (
    Play,
    assert_trees_close,
    debug_networks,
    largest_difference,
    quick_jit,
    random_sequences,
    random_weights,
)

from agent57_acme.algorithm.learning import initial_learner_state, revised_rewards, update
from agent57_acme.environments.steps import Sequences, columns

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("algorithm", ["ngu", "rnd"])
def test_with_the_actors_weights_the_revised_reward_is_the_papers(algorithm):
    # Both actors act at random, and so alike, whatever rewards their LSTM is shown.
    settings = {"intrinsic.scale": 0.5, "actor.epsilon": 1.0}
    paper = debug_networks(algorithm, settings)
    revising = debug_networks(algorithm, settings | {"intrinsic.recompute_lifelong": True})
    weights = random_weights(paper)
    spread = {"mean": np.float32(0.1), "std": np.float32(1.0)}
    weights = weights._replace(intrinsic_statistics=weights.intrinsic_statistics | spread)
    (_, expected), (observation, stored) = (
        Play(networks, weight_source=lambda: weights).run_until(2).blocks.stream()
        for networks in (paper, revising)
    )
    revised = revised_rewards(revising, weights, Sequences(observation, stored, None)).T
    later = columns(stored).first == 0  # A first step's reward enters no target.
    np.testing.assert_allclose(revised[later], columns(expected).intrinsic_reward[later], rtol=1e-3)
    assert (algorithm == "rnd") == np.array_equal(stored, expected)


def test_a_fixed_embedding_is_moved_by_neither_gradients_nor_decay():
    networks = debug_networks("ngu", {"intrinsic": {"learn_embedding": False, "l2_weight": 1.0}})
    before = quick_jit(initial_learner_state, static_argnums=0)(networks, jax.random.PRNGKey(0))
    batch = random_sequences(networks, 0), np.ones(4, np.float32)
    after, _, _ = quick_jit(update, static_argnums=0)(networks, before, *batch)
    embeddings = (state.weights.intrinsic_statistics["embedding"] for state in (before, after))
    assert_trees_close(*embeddings, rtol=0, atol=0)
    assert "embedding" not in after.weights.intrinsic_params
    assert largest_difference(before.weights.intrinsic_params, after.weights.intrinsic_params) > 0
