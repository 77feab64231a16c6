import functools

import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import debug_config, make_steps, quick_jit

from agent57_acme.algorithm.intrinsic import Arrival, Replayed, Transitions
from agent57_acme.algorithm.novelty.frontier import Frontier, typical_length
from agent57_acme.algorithm.novelty.levels import Features
from agent57_acme.algorithm.novelty.rare_effects import (
    ActionShares,
    effect_weights,
    initial_shares,
    update_shares,
)
from agent57_acme.algorithm.novelty.untried_actions import ActionCounts
from agent57_acme.algorithm.policy import penalise
from agent57_acme.config import Config
from agent57_acme.environments.spec import Categories, Spec

KEY = jax.random.PRNGKey(0)
SETTINGS = {
    "intrinsic.embedding_width": 1,
    "intrinsic.memory_capacity": 10,
    "intrinsic.avoid_repeats": 0.5,
    "intrinsic.arm_0_avoidance": 0.1,
    "intrinsic.place_radius": 0.2,
    "intrinsic.rare_change_weight": 2.0,
    "intrinsic.untried_bonus": 4.0,
    "intrinsic.rare_effect_power": 1.0,
}


class OnALine(Frontier):
    """The embedding is the position times the one parameter."""

    def _embed(self, embedder, observation):
        return embedder.params * observation


LINE = OnALine(
    Spec(specs.Array((1,), np.float32), specs.DiscreteArray(3)), debug_config("fast", SETTINGS)
)
step_on_the_line = quick_jit(LINE.step)


@functools.cache
def weights():
    """A typical step has length 2, no change is rare and no action is untried."""
    params, statistics = quick_jit(LINE.init)(KEY)
    events = statistics["events"]._replace(counts=statistics["events"].counts + 1e4)
    seasoned = {"step_length": 2.0, "events": events, "tried": statistics["tried"] + np.inf}
    return params | {"embedding": 1.0}, statistics | seasoned


def walk(positions, actions=None, arm=2, state=None, statistics=None):
    """Returns rewards, the last penalty and the state. With no `state`, an episode begins."""
    params, statistics = weights()[0], weights()[1] | (statistics or {})
    begins, rewards = state is None, []
    state = LINE.renew(params, statistics, LINE.initial_state(1, {})) if begins else state
    for time, position in enumerate(positions):
        first = begins and time == 0
        action = -1 if first else actions[time - 1] if actions else 0
        fields = (np.array([x]) for x in (np.float32([position]), first, action, 0.0, arm))
        reward, state, _ = step_on_the_line(params, statistics, state, Arrival(*fields, KEY))
        rewards += [] if first else [float(reward[0])]
    return rewards, np.array(LINE.action_penalty(state)[0]), state


def test_the_reward_is_the_distance_to_the_nearest_visited_place_in_steps_up_to_two():
    np.testing.assert_allclose(walk([0, 2, 3, 0, -1, 50])[0], [1, 0.5, 0, 0.5, 2], atol=1e-5)


def test_a_full_memory_forgets_its_oldest_place():
    assert walk([0, *[9] * 9, 0])[0][-1] == 0
    assert walk([0, *[9] * 10, 0])[0][-1] == 2


def test_a_new_episode_forgets_the_last():
    *_, state = walk([0, 2])
    fields = (np.array([x]) for x in (np.float32([4]), True, -1, 0.0, 2))
    _, state, _ = step_on_the_line(*weights(), state, Arrival(*fields, KEY))
    assert walk([2], state=state)[0] == [pytest.approx(1)]


def test_new_weights_embed_the_memory_again_so_that_old_places_stay_old():
    *_, state = walk([1, 3])
    state = LINE.renew(weights()[0] | {"embedding": -3.0}, weights()[1], state)
    np.testing.assert_allclose(walk([1, 3, 4], state=state)[0], [0, 0, 1.5], atol=1e-5)


@pytest.mark.parametrize(("arm", "each_time"), [(0, 0.05), (1, 0.5), (2, 0.5)])
def test_an_action_is_penalised_for_each_time_that_it_was_taken_in_this_place(arm, each_time):
    # The radius is 0.4, so the actions taken at 0, 0.3 and 0 count, and that at 0.5 does not.
    _, penalty, _ = walk([0, 0.3, 0, 0.5, 0], actions=[2, 0, 2, 1], arm=arm)
    np.testing.assert_allclose(penalty, each_time * np.array([1, 0, 2]), rtol=1e-6)


def test_arm_0_keeps_to_an_action_that_alone_is_best_however_often_it_repeats():
    penalty = LINE._penalty(np.array([0]), np.float32([[500, 0, 0]]), np.zeros((1, 3)))
    assert penalise(np.float32([[1, 0, 0]]), penalty).argmax() == 0


def test_a_penalty_counts_in_standard_deviations_of_the_legal_values():
    q = np.array([10, 4, -np.inf], np.float32)
    np.testing.assert_allclose(penalise(q, np.array([2.0, 0.5, 0])), [4, 2.5, -np.inf])


def test_a_rare_change_is_paid_beside_distance():
    # An event unseen in 160,100 steps has surprise √(160,100 - 100) = 400, or 4 typical ones.
    events = weights()[1]["events"]._replace(transitions=160_100.0, typical_surprise=100.0)
    events = events._replace(counts=0 * events.counts)
    assert walk([0, 2], statistics={"events": events})[0] == [pytest.approx(1 + 2 * 4)]


@pytest.mark.parametrize(("arm", "share_of_beta"), [(0, 0), (1, 0.1), (2, 1)])
def test_explorers_favour_actions_that_the_run_has_seldom_tried_here(arm, share_of_beta):
    tried = np.broadcast_to(np.float32([0, 3, 99]), weights()[1]["tried"].shape)
    _, penalty, _ = walk([0], arm=arm, statistics={"tried": tried})
    bonus = 4 * np.array([1, 0.5, 0.1]) * jax.random.uniform(KEY, (1, 3), maxval=2)[0]
    np.testing.assert_allclose(penalty, -share_of_beta * bonus, rtol=1e-5)


def test_an_actions_count_is_the_least_over_the_features_that_are_not_noise():
    spec = Spec(Categories((2,), np.int32, 0, [1, 2]), specs.DiscreteArray(2))
    counts = ActionCounts(Features(spec, Config()), action_count=2)
    levels, action, weight = np.array([[0, 0], [1, 0], [0, 2]]), np.array([0, 1, 0]), [3, 8, 12]
    table = counts.add(counts.initial_table(), levels, action, np.float32(weight))
    here = np.array([[0, 0]])
    np.testing.assert_allclose(counts.optimism(table, here, np.array([False, False])), [[0.5, 1]])
    np.testing.assert_allclose(counts.optimism(table, here, np.array([False, True])), [[0.25, 1]])


def test_a_replayed_reward_is_cut_to_what_its_step_could_earn_now():
    events = weights()[1]["events"]._replace(transitions=1000.0, typical_surprise=10.0)
    levels = LINE._changes.levels(events, np.float32([[0], [2]]))
    common = (0 * events.counts).at[LINE._changes._events(levels[0], levels[1])].set(500)
    statistics = weights()[1] | {"events": events._replace(counts=common)}
    positions, steps = np.float32([[[0], [2], [0], [2]]]), make_steps((1, 4))
    steps = steps._replace(intrinsic_reward=jax.numpy.array([[50.0, 50, 50, 1]]))
    # The move to 2 has become common, which leaves distance. The move back still earns 2 × 3 more.
    revised = LINE.revise_sequences(weights()[0], statistics, positions, steps)
    np.testing.assert_allclose(revised, [[50, 2, 8, 1]], rtol=1e-5)


def test_distance_counts_more_after_an_action_that_seldom_has_an_effect():
    shares = ActionShares(np.float32([0.499, 0.499, 0]), np.float32([0.499, 0.049, 0]))
    plain, rare = walk([0, 2, 4], actions=[0, 1], statistics={"actions": shares})[0]
    assert rare / plain == pytest.approx(10, rel=1e-4)
    assert 0.499 * plain + 0.049 * rare == pytest.approx(0.548, rel=1e-4)


def test_noise_within_one_place_is_not_magnified_for_an_action_that_never_moves():
    shares = ActionShares(np.float32([0.5, 0.5, 0]), np.float32([0.5, 0, 0]))
    (reward,) = walk([0, 0.2], actions=[1], statistics={"actions": shares})[0]
    assert reward == pytest.approx(0.1, rel=1e-4)


def test_effects_weigh_1_before_any_is_seen_and_where_every_action_has_one():
    shares = initial_shares(2)
    np.testing.assert_array_equal(effect_weights(shares, 1.0), [1, 1])
    shares = update_shares(shares, np.array([0, 0, 0, 1]), np.ones(4, bool), np.ones(4), 0)
    np.testing.assert_allclose(effect_weights(shares, 1.0), [1, 1], rtol=1e-6)


def test_the_typical_step_is_the_median_of_those_that_move():
    assert typical_length(np.float32([0, 0, 0, 0, 0, 0, 9, 1, 2])) == 2


def test_statistics_undo_the_bias_of_prioritised_replay():
    # Two sequences of two transitions. Replay draws the first three times as often.
    before, after = np.zeros((4, 1), np.float32), np.float32([[2], [2], [2], [0]])
    transitions = Transitions(before, np.array([0, 0, 1, 1]), after, np.ones(4, bool))
    batch = Replayed(None, None, np.array([0.3, 0.1]), KEY, transitions)
    _, (statistics, _) = quick_jit(LINE.sequence_loss)(*weights(), batch)
    np.testing.assert_allclose(statistics["actions"].taken, [0.25, 0.75, 0], rtol=1e-6)
    np.testing.assert_allclose(statistics["actions"].effective, [0.25, 0.375, 0], rtol=1e-6)
