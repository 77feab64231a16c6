"""Known answers for E3B, NovelD and ICM, and the encoder that they share with other plug-ins."""

import ast
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs
from helpers import quick_jit

import agent57_acme as a57
from agent57_acme.algorithm import novelty
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.intrinsic import Arrival, Transitions
from agent57_acme.algorithm.novelty.e3b import E3B, elliptical_bonus
from agent57_acme.algorithm.novelty.icm import ICM
from agent57_acme.algorithm.novelty.noveld import NovelD, fingerprint
from agent57_acme.environments.spec import Spec

pytestmark = pytest.mark.slow

SPEC = Spec(specs.Array((2,), np.float32), specs.DiscreteArray(2))
CONFIG = a57.load_config("debug")
KEY = jax.random.PRNGKey(0)


class Scaling:
    """Stands in for the encoder. It multiplies an observation by its one weight."""

    def apply(self, params, statistics, observation):
        return params * observation

    def update(self, statistics, observation):
        return statistics


def plain(kind, **options):
    bonus = kind(SPEC, CONFIG, width=2, **options)
    bonus._encoder = Scaling()
    return bonus


def rewards(bonus, params, statistics, episodes, actions=None):
    """Plays the episodes in one environment. Returns the rewards after each first step."""
    state, step, paid = bonus.initial_state(1, {}), quick_jit(bonus.step), []
    for episode in episodes:
        for time, observation in enumerate(episode):
            action = actions[time - 1] if actions and time else -1
            fields = (np.array([x]) for x in (np.float32(observation), time == 0, action, 0.0, 0))
            reward, state, _ = step(params, statistics, state, Arrival(*fields, KEY))
            paid += [float(reward[0])] * (time > 0)
    return paid


def transitions(before, actions, after, valid):
    return Transitions(np.float32(before), np.array(actions), np.float32(after), np.array(valid))


def test_e3b_with_one_hot_features_is_an_inverse_count_that_each_episode_starts_anew():
    a, b = [1, 0], [0, 1]
    paid = rewards(plain(E3B), {"encoder": 1.0}, {}, [[a, a, b, a, b], [b, a, b]])
    np.testing.assert_allclose(paid, 1 / (0.1 + np.array([1, 0, 2, 1, 0, 1])), rtol=1e-5)


def test_e3b_agrees_with_solving_the_covariance_throughout_a_long_episode():
    rng = np.random.default_rng(0)
    features = np.float32(30 + rng.normal(size=(5000, 1, 8)))  # All point much the same way.
    root = np.eye(8, dtype=np.float32)[None] / 0.1**0.5
    _, paid = jax.lax.scan(lambda root, x: elliptical_bonus(root, x)[::-1], root, features)
    for time in (1, 7, 100, 4999):
        past, now = np.float64(features[:time, 0]), features[time, 0]
        expected = now @ np.linalg.solve(past.T @ past + 0.1 * np.eye(8), now)
        assert paid[time, 0] == pytest.approx(expected, rel=1e-3)


def test_noveld_pays_the_clipped_rise_in_novelty_on_first_visits_only():
    # The predictor gives 0 and the target the observation, so novelty is the observation's length.
    two, five, one, four = [2, 0], [3, 4], [0, 1], [4, 0]
    episodes = [[two, five, one, five, four, two], [one, five]]
    paid = rewards(plain(NovelD), 0.0, {"target": 1.0, "inputs": {}}, episodes)
    # 5 - 2/2;  1 - 5/2 is clipped;  seen;  4 - 5/2;  seen as the first step;  new again: 5 - 1/2.
    np.testing.assert_allclose(paid, [4, 0, 0, 1.5, 0, 4.5])


def test_noveld_forgets_only_when_it_has_met_more_observations_than_it_holds():
    a, b, c = [1, 0], [2, 0], [3, 0]
    bonus = plain(NovelD, alpha=0, capacity=2)
    paid = rewards(bonus, 0.0, {"target": 1.0, "inputs": {}}, [[a, b, b, b, a, c, b, a]])
    np.testing.assert_allclose(paid, [2, 0, 0, 0, 3, 0, 1])


def test_noveld_trains_on_the_mean_distance_and_has_a_gradient_at_none():
    batch = transitions([[9, 9]] * 2, [0, 0], [[3, 4], [0, 0]], [True, True])
    loss = jax.value_and_grad(plain(NovelD).loss, has_aux=True)
    (value, _), gradient = loss(0.5, {"target": 1.0, "inputs": {}}, batch)
    assert (value, gradient) == pytest.approx((1.25, -2.5), rel=1e-5)  # (1 - w) × (5 + 0) / 2.


def test_fingerprints_tell_apart_every_pair_of_cells_and_every_part():
    cells = np.eye(49, dtype=np.uint8)  # Among 49² ideal hashes, two match 1 time in 1,500.
    grids = (cells[:, None] + 2 * cells[None]).reshape(-1, 49)
    assert len(np.unique(fingerprint(grids))) == len(grids)
    parts = {"x": np.float32([1, 1, 1, 1.0000001]), "on": np.array([True, True, False, True])}
    first, same, *others = fingerprint(parts).tolist()
    assert first == same
    assert len({first, *others}) == 3


class Moving:
    """Stands in for the forward model: action 0 adds (1, 0), and action 1 adds (0, 1)."""

    def apply(self, params, inputs):
        return inputs[:, :2] + inputs[:, 2:]


def icm():
    bonus = plain(ICM)
    bonus._forward = Moving()
    inverse = jax.tree.map(jnp.zeros_like, bonus._inverse.init(KEY, np.zeros((1, 4))))
    return bonus, {"encoder": 1.0, "forward": {}, "inverse": inverse}


def test_icm_pays_half_the_squared_error_of_predicting_the_action_taken():
    paid = rewards(*icm(), {}, [[[0, 0], [1, 0], [2, 0], [6, 4]]], actions=[0, 1, 0])
    np.testing.assert_allclose(paid, [0, 1, 12.5])  # It expected (1, 0), (1, 1) and (3, 0).


def test_icm_weighs_its_two_losses_and_leaves_out_the_ends_of_episodes():
    bonus, params = icm()
    batch = transitions([[0, 0]] * 3, [0, 1, 0], [[1, 0], [3, 5], [99, 99]], [True, True, False])
    loss, (_, metrics) = bonus.loss(params, {}, batch)
    assert metrics["forward_loss"] == pytest.approx(12.5 / 2)
    assert loss == pytest.approx(0.8 * np.log(2) + 0.2 * 6.25)  # The inverse model only guesses.


@pytest.mark.parametrize("kind", [E3B, ICM])
def test_the_embedding_learns_to_tell_the_action(kind):
    bonus, rng = kind(SPEC, CONFIG, width=4), np.random.default_rng(0)
    before, actions = rng.uniform(-1, 1, (64, 2)), rng.integers(2, size=64)
    batch = transitions(before, actions, before + np.eye(2)[actions], [True] * 64)

    def descend(weights, _):
        gradient, (statistics, metrics) = jax.grad(bonus.loss, has_aux=True)(*weights, batch)
        params = jax.tree.map(lambda w, g: w - 0.2 * g, weights[0], gradient)
        return (params, statistics), metrics["action_accuracy"]

    accuracy = quick_jit(lambda: jax.lax.scan(descend, bonus.init(KEY), length=200)[1])()
    assert accuracy[0] < 0.8
    assert accuracy[-1] == pytest.approx(1)


@pytest.mark.parametrize("name", ["e3b", "noveld", "icm"])
def test_a_bonus_imports_only_public_names_and_types(name):
    path = Path(novelty.__file__).with_name(f"{name}.py")
    nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
    names = {a.name for n in nodes if n.module.startswith("agent57_acme") for a in n.names}
    assert "IntrinsicReward" in names
    assert names <= {*a57.__all__, "Arrival", "Metrics", "Spec", "Transitions", "Tree"}


MIXED = Spec(
    {"frame": specs.Array((36, 36, 1), np.uint8), "metres": specs.Array((2,), np.float32)},
    specs.DiscreteArray(2),
)


@pytest.mark.parametrize("name", ["e3b", "noveld", "icm"])
def test_a_bonus_takes_mixed_observations_and_shares_compiled_code(name):
    config = a57.load_config("fast,debug", {"intrinsic.reward": name})
    assert Networks(MIXED, config) == Networks(MIXED, config)


def test_the_encoder_does_not_depend_on_units_or_on_the_background():
    encoder, rng = a57.Encoder(MIXED, a57.load_config("fast,debug"), 3), np.random.default_rng(0)
    frames = rng.integers(100, size=(8, 36, 36, 1), dtype=np.uint8)
    metres = np.float32(rng.normal(size=(8, 2)))

    @quick_jit
    def embed(observation):
        params, statistics = encoder.init(KEY)
        return encoder.apply(params, encoder.update(statistics, observation), observation)

    features = embed({"frame": frames, "metres": metres})
    shifted = embed({"frame": frames + np.uint8(100), "metres": 1000 * metres + 500})
    assert features.shape == (8, 3)
    assert features.std(axis=0).min() > 0.01
    np.testing.assert_allclose(shifted, features, atol=1e-4)
