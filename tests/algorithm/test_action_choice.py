import jax.numpy as jnp
import numpy as np
from helpers import eager_and_jit

from agent57_acme.algorithm.policy import draw, epsilon_greedy, mix_streams


def test_streams_mix_as_extrinsic_plus_beta_intrinsic():
    values = jnp.array([[[1.0, 2.0], [10.0, 30.0]]])
    np.testing.assert_allclose(mix_streams(values, jnp.array([0.5])), [[6, 17]])
    np.testing.assert_allclose(mix_streams(values[:, :1], jnp.array([0.5])), [[1, 2]])


def test_epsilon_is_spread_over_all_actions():
    probabilities = epsilon_greedy(jnp.array([0.0, 3.0, 1.0, 2.0]), 0.4)
    np.testing.assert_allclose(probabilities, [0.1, 0.7, 0.1, 0.1], rtol=1e-6)


@eager_and_jit
def test_draws_follow_the_probabilities(run):
    uniform = (np.arange(1000, dtype=np.float32) + 0.5) / 1000
    actions = run(draw)(jnp.array([0.1, 0.0, 0.7, 0.2]), uniform)
    assert np.bincount(actions).tolist() == [100, 0, 700, 200]


def test_the_ends_of_the_range_never_draw_an_impossible_action():
    assert draw(jnp.array([0.0, 1.0, 0.0]), jnp.array([0.0, 1.0])).tolist() == [1, 1]
