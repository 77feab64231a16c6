"""The single process makes few device calls and compiles few programs, to the same effect."""

import jax
import numpy as np
import pytest
from helpers import Play, assert_trees_close, debug_networks, make_environments, random_weights

from agent57_acme.agent import inference
from agent57_acme.agent.builder import Builder
from agent57_acme.agent.device_learner import DeviceLearner
from agent57_acme.replay.device import DeviceReplay

pytestmark = pytest.mark.slow


def values_of(networks, timestep):
    weights, size = random_weights(networks), len(timestep.reward)
    actor = Builder(networks.config).make_evaluation_actor(
        networks, size, lambda: weights, np.random.default_rng(0)
    )
    actor.observe(timestep)
    actor.actions()
    return actor.latest_values()


@pytest.mark.parametrize("size", [3, 4, 10])
def test_evaluation_of_any_size_reuses_the_actors_program(size):
    networks = debug_networks()
    Play(networks, networks.config.actor.environments).run(1)
    timestep = make_environments(networks.config, size).reset()
    programs = inference._act_and_store._cache_size()
    values = values_of(networks, timestep)
    assert inference._act_and_store._cache_size() == programs

    last_alone = values_of(networks, jax.tree.map(lambda x: x[-1:], timestep))
    assert len(values) == size
    assert_trees_close(values[-1:], last_alone)


def test_three_updates_in_one_call_equal_three_calls():
    networks = debug_networks()

    def learn(counts):
        replay = DeviceReplay(networks, 64, jax.random.PRNGKey(0))
        Play(networks, writer=replay.make_writer()).run_until(8)
        learner = DeviceLearner(networks, jax.random.PRNGKey(0), replay)
        learner._slow = False  # Else it makes one update at a time, until it has timed one.
        assert [learner.learn(most=count) for count in counts] == counts
        return learner.save(), replay.index

    jax.tree.map(np.testing.assert_array_equal, learn([3]), learn([1, 1, 1]))
