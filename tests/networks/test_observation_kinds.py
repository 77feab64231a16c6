"""Every kind of observation reaches the networks intact, and survives a run directory."""

import collections
import json
import pickle

import haiku as hk
import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import debug_config, quick_jit

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.spec import Categories, Spec, make_spec
from agent57_acme.errors import InputError
from agent57_acme.networks.encoder import encode
from agent57_acme.runs.spec_file import continued_spec, spec_from_json, spec_to_json

CONFIG, ACTIONS = debug_config(), specs.DiscreteArray(3)
Body = collections.namedtuple("Body", "speed")


def features(spec, observation, network=CONFIG.network):
    spec = make_spec(spec, ACTIONS, CONFIG.env).observations
    encoder = hk.transform(lambda x: encode(x, spec, network))
    return quick_jit(lambda key, x: encoder.apply(encoder.init(key, x), None, x))(
        jax.random.PRNGKey(0), observation
    )


@pytest.mark.parametrize(
    ("shape", "to_channels_last"),
    [((4, 24, 30), (0, 2, 3, 1)), ((2, 24, 30, 3), (0, 2, 3, 1, 4)), ((24, 30, 3, 2), range(5))],
)
def test_any_layout_of_frames_is_convolved_like_channels_last(shape, to_channels_last):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    plain = frames.transpose(to_channels_last).reshape(2, 24, 30, -1)
    expected = features(specs.Array(plain.shape[1:], np.uint8), plain)
    np.testing.assert_allclose(features(specs.Array(shape, np.uint8), frames), expected, atol=1e-6)


def test_each_channel_of_categories_is_one_hot_from_its_minimum():
    spec = Categories((2,), np.int32, [-1, 0], [1, 1])
    no_mlp = CONFIG.network.model_copy(update={"mlp": ()})
    encoded = features(spec, np.array([[-1, 1], [1, 0]]), no_mlp)
    assert encoded.tolist() == [[1, 0, 0, 0, 1], [0, 0, 1, 1, 0]]


def test_a_spec_keeps_its_order_and_its_kinds_in_json_and_in_pickles():
    observations = collections.OrderedDict(
        z=Categories((7, 7, 3), np.uint8, 0, [10, 5, 2]),
        a={
            3: specs.Array((4, 84, 84), np.uint8),
            10: (specs.DiscreteArray(5), specs.Array((), bool)),
        },
    )
    observations["body"] = Body(specs.BoundedArray((2,), np.float32, [-1, 0], np.inf))
    spec = make_spec(observations, ACTIONS, CONFIG.env)
    for copy in (
        spec_from_json(json.loads(json.dumps(spec_to_json(spec)))),
        pickle.loads(pickle.dumps(spec)),
    ):
        parts = [jax.tree.leaves(each.observations) for each in (copy, spec)]
        assert [(type(p), p) for p in parts[0]] == [(type(p), p) for p in parts[1]]
        assert (copy.observations["body"].speed.shape, copy.actions.num_values) == ((2,), 3)


def test_weights_that_read_frames_as_a_vector_go_on_doing_so():
    saved = Spec(specs.Array((4, 84, 84), np.uint8), ACTIONS)
    continued = continued_spec(saved, make_spec(*saved, CONFIG.env))
    assert type(continued.observations) is specs.Array


def unbatched(spec, config):
    return lambda observation: observation.sum()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"torso": f"{__name__}:unbatched"}, r"must return .* features \[N, ...\]"),
        ({"torso": f"{__name__}:unbatched", "torso_options": {"depth": 3}}, "raised .*'depth'"),
        ({"torso": "absent:torso"}, "Cannot import 'absent:torso'"),
    ],
)
def test_a_broken_torso_is_named(settings, message):
    config = debug_config(overrides={"network": settings})
    with pytest.raises(InputError, match=message):
        Networks(Spec(specs.Array((4,), np.float32), ACTIONS), config).weight_shapes()
