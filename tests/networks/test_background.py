import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import debug_config, make_steps, quick_jit, random_like

from agent57_acme.algorithm.acting import act, initial_acting_state
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import initial_learner_state, update
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Sequences
from agent57_acme.networks.inputs import initial_statistics, subtract_background, update_statistics

pytestmark = pytest.mark.slow

CONFIG = debug_config(overrides={"network.subtract_background": True})
FRAME = specs.Array((24, 24, 1), np.uint8)
NETWORKS = Networks(Spec(FRAME, specs.DiscreteArray(3)), CONFIG)


def test_only_byte_images_have_a_background():
    parts = {"a": specs.Array((4,), np.uint8), "b": FRAME, "c": FRAME.replace(dtype=np.float32)}
    spec = Spec(parts, specs.DiscreteArray(3))
    background = initial_statistics(spec, CONFIG.network)
    assert list(background) == ["1"]
    assert initial_statistics(spec, debug_config().network) == {}

    observation = jax.tree.map(lambda x: x + 10, spec.blank_observation(2))
    centred = subtract_background({"1": background["1"] + 13}, observation)
    assert [np.unique(centred[key]).tolist() for key in "abc"] == [[10], [-12], [10]]


def test_the_background_is_the_mean_so_far_and_later_forgets_slowly():
    background = {"0": np.full((1,), 99.0)}
    for updates, frames in enumerate([[10, 30], [250, 250], [0, 0]]):
        batch = np.array(frames, np.uint8).reshape(2, 1, 1)
        background = update_statistics(NETWORKS.spec, background, batch, np.int32(updates))
    np.testing.assert_allclose(background["0"], (20 + 250 + 0) / 3, rtol=1e-6)
    late = update_statistics(
        NETWORKS.spec, background, np.full((2, 1, 1), 190, np.uint8), np.int32(10**6)
    )
    np.testing.assert_allclose(late["0"], 90 + 0.001 * 100, rtol=1e-6)


def test_static_scenery_changes_neither_learning_nor_acting():
    rng, length = np.random.default_rng(0), CONFIG.replay.sequence_length
    sprites = rng.integers(100, size=(4, length, *FRAME.shape), dtype=np.uint8)
    scenery = rng.integers(150, size=FRAME.shape, dtype=np.uint8)
    packed = np.array(make_steps((length, 4), extrinsic_reward=1.0), np.float32).T
    state = quick_jit(initial_learner_state, static_argnums=0)(NETWORKS, jax.random.PRNGKey(0))
    q = random_like(state.weights.q, 0, scale=0.2)
    state = state._replace(weights=state.weights._replace(q=q), target=q)
    learn, step = (quick_jit(function, static_argnums=0) for function in (update, act))

    def outcome(frames):
        sequences = Sequences(frames, packed, np.zeros(NETWORKS.q.state_shape(4), np.float32))
        learnt, priorities, _ = learn(NETWORKS, state, sequences, np.ones(4))
        weights = state.weights._replace(background=learnt.weights.background)
        acting, zeros = initial_acting_state(NETWORKS, 4, {}), np.zeros(4)
        guess = step(NETWORKS, weights, acting, frames[:, 0], make_steps((4,)), zeros, zeros)[2]
        return np.concatenate([priorities, guess.q.ravel()])

    np.testing.assert_allclose(outcome(sprites + scenery), outcome(sprites), rtol=1e-3, atol=1e-4)
    assert np.abs(outcome(2 * sprites) - outcome(sprites)).max() > 0.01
