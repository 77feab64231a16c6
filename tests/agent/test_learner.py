import jax
import numpy as np
import pytest
from helpers import (
    assert_trees_close,
    debug_networks,
    largest_difference,
    random_sequences,
)

from agent57_acme.agent.learner import Learner
from agent57_acme.environments.steps import columns
from agent57_acme.replay.prefetch import device_sharding
from agent57_acme.replay.protocols import Sample

pytestmark = pytest.mark.slow

# The last two make the loss depend on the whole batch, which a split over devices must respect.
SETTINGS = {
    "learner.target_period": 3,
    "learner.learning_rate": 1e-3,
    "learner.normalise_errors": True,
    "replay.importance_exponent": 0.6,
}


class Source:
    """Serves one batch, and keeps the priorities that come back."""

    def __init__(self, networks):
        self.sequences, self.ready, self.received = random_sequences(networks, 0), True, []
        self._sharding = device_sharding(networks.config.learner.devices, "batch")

    def sample(self):
        arrays = self.sequences, np.array([0.1, 0.2, 0.3, 0.4], np.float32)
        keys = np.arange(4) + 10 * len(self.received)
        return Sample(*jax.device_put(arrays, self._sharding), keys) if self.ready else None

    def update_priorities(self, keys, priorities):
        self.received.append((keys, np.array(priorities)))


def make_learner(seed=0, devices=1):
    networks = debug_networks("agent57", {**SETTINGS, "learner.devices": devices})
    source = Source(networks)
    return Learner(networks, jax.random.PRNGKey(seed), source), source


def train(learner, updates):
    for _ in range(updates):
        assert learner.learn()
    return learner.save()


def test_the_target_is_copied_every_period_and_frozen_in_between():
    learner, _ = make_learner()
    states = [learner.save(), *(train(learner, 1) for _ in range(7))]
    for updates, state in enumerate(states):
        assert state.updates == updates
        assert largest_difference(state.target, states[updates // 3 * 3].weights.q) == 0
        assert (largest_difference(state.target, state.weights.q) == 0) == (updates % 3 == 0)


def test_the_first_update_moves_each_network_by_its_own_learning_rate():
    learner, _ = make_learner()
    before, after = learner.save().weights, train(learner, 1).weights
    moves = {
        name: largest_difference(new[name], old[name])
        for old, new in zip(before[:2], after[:2], strict=True)
        for name in old
    }
    novelty = dict.fromkeys(["predictor", "embedding", "classifier"], 5e-4)
    assert moves == pytest.approx({"extrinsic": 1e-3, "intrinsic": 1e-3, **novelty}, rel=0.02)
    old, new = before.intrinsic_statistics, after.intrinsic_statistics
    assert largest_difference(old["target"], new["target"]) == 0
    assert new["std"] > 0


def test_errors_fall_and_priorities_go_back_under_their_keys():
    learner, source = make_learner()
    columns(source.sequences.packed_steps).discount[:] = 0  # So that the targets stay still.
    train(learner, 150)
    keys, priorities = map(np.array, zip(*source.received, strict=True))
    np.testing.assert_array_equal(keys, np.arange(4) + 10 * np.arange(150)[:, None])
    assert priorities[-1].mean() < 0.7 * priorities[0].mean()
    assert learner.take_report().updates == 150
    assert learner.take_report().updates == 0


def test_no_batch_means_no_update():
    learner, source = make_learner()
    source.ready = False
    assert not learner.learn()
    assert (learner.updates, source.received) == (0, [])


def test_weights_handed_out_outlive_later_updates():
    learner, _ = make_learner()
    weights, saved = learner.weights(), learner.save()
    assert learner.weights() is weights
    later = train(learner, 2)
    assert largest_difference(weights, saved.weights) == 0
    assert largest_difference(learner.weights(), later.weights) == 0


def test_a_restored_learner_continues_exactly():
    (learner, _), (restored, _) = make_learner(), make_learner(seed=1)
    restored.restore(train(learner, 2))
    assert restored.updates == 2
    jax.tree.map(np.testing.assert_array_equal, train(restored, 3), train(learner, 3))


def test_a_loss_that_is_not_finite_is_an_error():
    learner, source = make_learner()
    source.sequences.observation[1, 2] = np.nan
    learner.learn()
    with pytest.raises(FloatingPointError, match="is nan at update 1"):
        learner.take_report()


def test_four_devices_make_the_same_update_as_one():
    (one, one_source), (four, four_source) = make_learner(), make_learner(devices=4)
    assert four_source.sample().sequences.observation.addressable_shards[3].data.shape[0] == 1
    assert_trees_close(train(four, 4), train(one, 4), atol=2e-6)
    assert_trees_close(four_source.received, one_source.received)
    assert len(jax.tree.leaves(four.weights())[0].devices()) == 4
