"""Episodes of one step, episodes without end, and huge rewards."""

import dm_env
import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import Play, debug_networks

from agent57_acme.agent.learner import Learner
from agent57_acme.environments.steps import columns
from agent57_acme.replay.device import DeviceReplay

pytestmark = pytest.mark.slow


class Drip(dm_env.Environment):
    def __init__(self, seed, reward, endless):
        self._reward, self._kind = reward, dm_env.transition if endless else dm_env.termination

    def reset(self):
        return dm_env.restart(True)

    def step(self, action):
        return self._kind(self._reward, False)

    def observation_spec(self):
        return specs.Array((), bool)

    def action_spec(self):
        return specs.BoundedArray((), np.int8, -128, -126)


def networks(reward, endless):
    options = {"reward": reward, "endless": endless}
    return debug_networks(
        overrides={"env.name": f"{__name__}:Drip", "env.options": options, "actor.arm_period": 5}
    )


def test_an_endless_episode_pays_its_bandit_and_changes_arm_without_a_reset():
    play = Play(networks(0.1, endless=True), size=1).run(17)
    steps = columns(play.blocks.stream()[1][0])
    assert steps.arm.tolist() == [0] * 5 + [1] * 5 + [2] * 5 + [3]
    assert (steps.first.sum(), steps.last.sum()) == (1, 0)
    np.testing.assert_allclose(play.rollout.save_bandits(), [[[0, 0.5], [1, 0.5], [2, 0.5]]])
    assert play.actor.take_episodes() == []


def test_one_step_episodes_with_the_largest_reward_train_and_stay_finite():
    huge = networks(10**15, endless=False)
    replay = DeviceReplay(huge, 64, jax.random.PRNGKey(0))
    learner = Learner(huge, jax.random.PRNGKey(0), replay)
    play = Play(huge, writer=replay.make_writer(), weight_source=learner.weights).run(30)
    for _ in range(40):
        assert learner.learn()
        play.run(1)
    assert learner.take_report().metrics["extrinsic_value"] > 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(learner.save()))
    assert {(e.total_reward, e.length) for e in play.actor.take_episodes()} == {(10**15, 1)}
