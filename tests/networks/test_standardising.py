import jax
import numpy as np
from dm_env import specs
from helpers import debug_config

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.intrinsic import IntrinsicReward
from agent57_acme.environments.spec import Spec
from agent57_acme.networks.inputs import initial_statistics, standardise, update_statistics

SPEC = Spec(
    {
        "frame": specs.Array((30, 30), np.uint8),
        "kind": specs.DiscreteArray(3),
        "metres": specs.Array((2,), np.float32),
    },
    specs.DiscreteArray(2),
)
BATCH = {  # [1, 2, ...]
    "frame": np.full((1, 2, 30, 30), 7, np.uint8),
    "kind": np.array([[0, 1]]),
    "metres": np.array([[[1000, 0.01], [3000, 0.03]]], np.float32),
}


def moments(**settings):
    config = debug_config(overrides={"network.standardise_inputs": True, **settings})
    return config, update_statistics(SPEC, initial_statistics(SPEC, config.network), BATCH, 0)


def test_numbers_of_any_scale_and_categories_become_deviations_and_frames_stay():
    seen = standardise(SPEC, moments()[1], BATCH)
    np.testing.assert_allclose(seen["metres"], [[[-1, -1], [1, 1]]], rtol=1e-3)
    np.testing.assert_allclose(seen["kind"], [[[1, -1, 0], [-1, 1, 0]]], rtol=1e-3)
    assert seen["frame"] is BATCH["frame"]


def test_what_has_never_varied_is_clipped_when_it_does():
    seen = standardise(SPEC, moments()[1], BATCH | {"kind": np.array([[2, 2]])})
    np.testing.assert_allclose(seen["kind"][0, 0], [-1, -1, 5], rtol=1e-3)


def nothing(spec, config):
    return IntrinsicReward()


def test_plug_ins_get_plain_observations():
    config, background = moments(**{"intrinsic.reward": f"{__name__}:nothing"})
    for_q, for_reward = Networks(SPEC, config).views(background, BATCH)
    assert for_q["kind"].shape == (1, 2, 3)
    jax.tree.map(np.testing.assert_array_equal, for_reward, BATCH)
    assert moments(**{"network.torso": "my:torso"})[1] == {}


def test_the_largest_float_leaves_the_moments_finite():
    sentinel = BATCH | {"metres": np.full((1, 2, 2), np.finfo(np.float32).max)}
    background = update_statistics(SPEC, moments()[1], sentinel, 1)
    assert np.isfinite(standardise(SPEC, background, BATCH)["metres"]).all()
    assert all(np.isfinite(part).all() for part in background.values())
