import functools

import jax
import numpy as np
import pytest
from helpers import Play, debug_networks, quick_jit, random_weights

from agent57_acme.algorithm.intrinsic import IntrinsicReward
from agent57_acme.algorithm.learning import revised_rewards, sequence_loss
from agent57_acme.environments.steps import Sequences, columns


@pytest.fixture(scope="module")
def play():
    return Play(debug_networks()).run_until(blocks=20)


@pytest.mark.parametrize(
    ("algorithm", "recompute"), [("agent57", False), ("agent57", True), ("r2d2", False)]
)
def test_first_priorities_equal_the_learners_when_target_is_online(algorithm, recompute):
    networks = debug_networks(algorithm, {"intrinsic.recompute_lifelong": recompute})
    weights, span = random_weights(networks), networks.config.replay.sequence_blocks
    if recompute:  # Without a spread, α would be 1.
        spread = {"mean": np.float32(0.1), "std": np.float32(1.0)}
        weights = weights._replace(intrinsic_statistics=weights.intrinsic_statistics | spread)
    blocks = Play(networks, weight_source=lambda: weights).run_until(blocks=8).blocks
    loss = quick_jit(functools.partial(sequence_loss, networks, weights.q, weights.q))
    assert [block.priority for block in blocks[: span - 1]] == [None] * (span - 1)
    observation, steps = blocks.stream()
    for start in range(8 - span + 1):
        times = slice(4 * start, 4 * (start + span))
        sequences = Sequences(
            observation[:, times], steps[:, times], blocks[start].steps.core_state
        )
        revised = revised_rewards(networks, weights, sequences) if recompute else None
        _, output = loss(sequences, np.ones(4), revised)
        np.testing.assert_allclose(blocks[start + span - 1].priority, output.priority, rtol=1e-4)


class InfiniteAtFirst(IntrinsicReward):
    def __init__(self, spec, config):
        pass

    def reward(self, params, statistics, state, observation, first):
        return 1 / (1.0 - first), state, {}


def test_a_plug_ins_reward_on_a_first_step_is_ignored():
    networks = debug_networks("agent57", {"intrinsic.reward": f"{__name__}:InfiniteAtFirst"})
    blocks = Play(networks).run_until(blocks=4).blocks
    steps = columns(blocks.stream()[1])
    np.testing.assert_array_equal(steps.intrinsic_reward, 1 - steps.first)
    assert np.isfinite(blocks[-1].priority).all()


def test_arms_change_only_at_a_first_step(play):
    steps = columns(play.blocks.stream()[1])
    changed = np.diff(steps.arm, axis=1) != 0
    assert changed.any(axis=1).all()
    assert steps.first[:, 1:][changed].all()


def test_each_environment_acts_with_its_rung_of_the_ladder(play):
    probability = columns(play.blocks.stream()[1]).behaviour_prob
    epsilon = 0.4 ** (1 + 8 * np.arange(4)[:, None] / 3)
    greedy = np.isclose(probability, 1 - 0.75 * epsilon, rtol=1e-6, atol=0)
    assert (greedy | np.isclose(probability, epsilon / 4)).all()
    assert 0.55 < greedy[0].mean() < 0.85
    assert greedy[3].all()


def test_a_report_counts_what_the_environments_did():
    play = Play(debug_networks()).run_until(blocks=10)
    report, timesteps = play.actor.take_report(), play.timesteps
    arms, expected = columns(play.blocks.stream()[1]).arm, []
    for time, environment in np.argwhere(timesteps.last().T):
        start = np.flatnonzero(timesteps.first()[environment, :time])[-1]
        total = timesteps.reward[environment, start : time + 1].sum()
        expected.append((environment, arms[environment, start], total, time - start))
    assert report.episodes == [(*episode, {}) for episode in expected]
    assert {episode.total_reward for episode in report.episodes} == {0, 1}
    assert report.env_steps == play.rollout.env_steps == (~timesteps.first()).sum()
    assert report.metrics["lifelong_novelty"] == 1
    again = play.actor.take_report()
    assert (again.env_steps, again.episodes, again.metrics) == (0, [], {})


def test_a_restart_is_a_first_step_and_reports_no_episode():
    play = Play(debug_networks(), seed=1).run(1)
    play.rollout.restart()
    play.run(1)
    assert play.actor.take_episodes() == []
    steps = columns(play.run_until(blocks=1).blocks.stream()[1])
    assert steps.first[:, :2].all()
    assert not steps.last[:, :2].any()
    assert (steps.previous_action[:, :2] == -1).all()


def test_weights_are_fetched_every_period_and_then_used():
    networks, fetches = debug_networks(), []

    def source():
        fetches.append(None)
        return random_weights(networks, seed=int(len(fetches) > 1))

    changing = Play(networks, weight_source=source).run_until(blocks=6)  # 25 steps.
    fixed = Play(networks).run_until(blocks=6)
    same = (changing.blocks.stream()[1] == fixed.blocks.stream()[1]).all(axis=(0, 2))
    assert len(fetches) == 3
    assert np.argmin(same) == networks.config.actor.weight_period


def test_values_that_are_not_finite_never_reach_replay():
    networks = debug_networks()
    broken = jax.tree.map(lambda x: x * np.nan, random_weights(networks))
    play = Play(networks, weight_source=lambda: broken)
    with pytest.raises(FloatingPointError, match="not finite"):
        play.run(5)
    assert len(play.blocks) == 0
