"""Gymnasium and bsuite, as `make_environment` presents them."""

import gymnasium
import numpy as np
import pytest
from helpers import make_environments

import agent57_acme as a57

pytestmark = pytest.mark.slow


def play(environment, policy):
    steps = [environment.reset()]
    while not steps[-1].last():
        steps.append(environment.step(policy(len(steps))))
    return steps


def test_truncation_bootstraps_and_termination_does_not():
    config = a57.load_config("", {"env.options": {"max_episode_steps": 5}})
    truncated = play(a57.make_environment("gym:CartPole-v1", config), lambda t: t % 2)
    fallen = play(a57.make_environment(gymnasium.make("CartPole-v1")), lambda t: 0)
    assert [step.discount for step in truncated] == [None, 1, 1, 1, 1, 1]
    assert [step.discount for step in fallen[-2:]] == [1, 0]


@pytest.mark.parametrize("name", ["gym:CartPole-v1", "bsuite:memory_size/9"])
def test_a_seed_repeats_and_no_two_environments_or_episodes_share_one(name):
    config = a57.load_config("", {"env.name": name})
    batch, again = (make_environments(config, 3, seed=0) for _ in range(2))
    first, second = batch.reset().observation, batch.reset().observation
    np.testing.assert_array_equal(again.reset().observation, first)
    assert len({row.tobytes() for row in (*first, *second)}) == 6


def test_options_reach_bsuite():
    config = a57.load_config("", {"env.options": {"size": 7}})
    assert a57.make_environment("bsuite:deep_sea", config).observation_spec().shape == (7, 7)


def test_stock_minigrid_shows_categories_and_no_mission():
    environment = a57.make_environment("gym:MiniGrid-DoorKey-5x5-v0")
    assert set(environment.reset().observation) == {"image", "direction"}
    assert environment.observation_spec()["image"].maximum.tolist() == [10, 5, 2]


def test_numbers_in_the_info_are_kept_and_the_rest_is_not():
    class Chatty(gymnasium.Wrapper):
        def step(self, action):
            info = {"won": np.True_, "by": {"goals": np.array([3])}, "why": "luck", "odd": np.nan}
            return *super().step(action)[:4], info | {"map": np.zeros(4)}

    environment = a57.make_environment(Chatty(gymnasium.make("CartPole-v1")))
    play(environment, lambda t: 0)
    assert environment.get_info() == {"won": 1, "by/goals": 3}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gym:Pendulum-v1", "actions must be Discrete.* but their space is Box"),
        ("gym:CartPol-v1", "CartPole"),
        ("bsuite:cach/0", "'catch/0'"),
    ],
)
def test_an_unusable_name_is_explained(name, message):
    with pytest.raises(a57.InputError, match=f"Environment '{name}': .*{message}"):
        a57.make_environment(name)
