import collections

import jax
import numpy as np
import pytest
from helpers import GOLDEN, eager_and_jit, quick_jit

from agent57_acme.algorithm.novelty.episodic import empty_memory, episodic_reward


def rewards(embeddings, first, capacity, neighbours=10, memory=None):
    """Returns the rewards [T, B] of `embeddings` [T, B, D], and the memory after them."""

    def step(memory, inputs):
        return episodic_reward(memory, *inputs, neighbours)[::-1]

    memory = memory or empty_memory(*embeddings.shape[1:], capacity)
    run = quick_jit(lambda memory, inputs: jax.lax.scan(step, memory, inputs))
    memory, reward = run(memory, (embeddings.astype(np.float32), first))
    return np.array(reward), memory


def numpy_rewards(embeddings, first, capacity, neighbours=10):
    """The paper's algorithm for one environment, in float64."""
    memory, total, count = collections.deque(maxlen=capacity), 0.0, 0
    for embedding, is_first in zip(embeddings.astype(np.float32), first, strict=True):
        if is_first:
            memory.clear()
        reward = 0.0
        if memory:
            differences = np.array(memory, np.float64) - embedding
            nearest = np.sort(np.sum(differences**2, axis=1))[:neighbours]
            total, count = total + nearest.sum(), count + len(nearest)
            normalised = np.maximum(nearest / (total / count or 1) - 0.008, 0)
            similarity = np.sqrt(np.sum(1e-4 / (normalised + 1e-4))) + 0.001
            reward = 0.0 if similarity > 8 else 1 / similarity
        memory.append(embedding)
        yield reward


def one_episode(steps, batch=1):
    return np.repeat(np.arange(steps)[:, None] == 0, batch, axis=1)


@eager_and_jit
def test_rewards_match_golden(run):
    golden = GOLDEN["episodic"]
    step = run(lambda *inputs: episodic_reward(*inputs, golden["neighbours"]))
    memory, actual = empty_memory(1, 3, golden["capacity"]), []
    for embedding, first in zip(golden["embedding"], golden["first"], strict=True):
        reward, memory = step(memory, np.array([embedding], np.float32), np.array([first]))
        actual.append(float(reward[0]))
    np.testing.assert_allclose(actual, golden["reward"], rtol=1e-4)


@pytest.mark.parametrize(
    ("capacity", "steps"),
    [(10, 60), (256, 400), (300, 800), (600, 900)],
    ids=["only k slots", "one chunk", "chunk and a part", "two chunks and a part"],
)
def test_rewards_match_numpy_as_the_ring_wraps_and_environments_reset(capacity, steps):
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(steps, 3, 4))
    embeddings[::3] = embeddings[rng.integers(steps, size=len(embeddings[::3]))]  # Revisits.
    first = one_episode(steps, 3)
    first[steps * 3 // 4, 1] = True
    first[:, 2] |= rng.random(steps) < 0.1
    actual, _ = rewards(embeddings, first, capacity)
    for row in range(3):
        expected = list(numpy_rewards(embeddings[:, row], first[:, row], capacity))
        np.testing.assert_allclose(actual[:, row], expected, rtol=2e-3)


def test_tiny_distances_far_from_the_origin_keep_their_digits():
    embeddings = 10 + 1e-4 * np.random.default_rng(0).normal(size=(40, 1, 4))
    actual, memory = rewards(embeddings, one_episode(40), 64)
    expected = list(numpy_rewards(embeddings[:, 0], one_episode(40)[:, 0], 64))
    np.testing.assert_allclose(actual[:, 0], expected, rtol=1e-3)
    assert 0 < memory.mean_distance[0] < 1e-6


def test_a_constant_screen_is_a_well_visited_state():
    actual, memory = rewards(np.ones((14, 1, 4)), one_episode(14), 64)
    visits = np.minimum(np.arange(1, 14), 10)
    np.testing.assert_allclose(actual[:, 0], [0, *(1 / (np.sqrt(visits) + 0.001))], rtol=1e-5)
    assert memory.mean_distance[0] == 0


def test_similarity_above_8_gives_nothing():
    actual, _ = rewards(np.ones((66, 1, 4)), one_episode(66), 128, neighbours=100)
    np.testing.assert_allclose(actual[63:, 0], [1 / (63**0.5 + 0.001), 0, 0], rtol=1e-5)


def test_the_count_of_the_mean_distance_stops_at_100_000():
    old = empty_memory(1, 1, 16)._replace(
        mean_distance=np.ones(1, np.float32), distance_count=np.full(1, 1e5, np.float32)
    )
    _, memory = rewards(np.array([[[0]], [[1000]]]), one_episode(2), 16, memory=old)
    assert memory.distance_count[0] == 1e5
    np.testing.assert_allclose(memory.mean_distance, 1 + (1000**2 - 1) / 1e5, rtol=1e-6)
