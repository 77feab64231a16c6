import json
import pickle

import haiku as hk
import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import assert_trees_close, quick_jit, random_like

from agent57_acme.config.schema import NetworkConfig
from agent57_acme.environments.adapters.text import encode_text, text_spec
from agent57_acme.environments.spec import Categories, Frames, Spec, Text
from agent57_acme.networks.convolution import BlockConvolution
from agent57_acme.networks.encoder import encode
from agent57_acme.networks.inputs import initial_statistics, standardise, update_statistics
from agent57_acme.runs.spec_file import spec_from_json, spec_to_json


@pytest.mark.parametrize(
    ("shape", "kernel", "stride"),
    [
        ((84, 84, 1), 8, 4),
        ((23, 18, 3), 8, 4),
        ((9, 11, 2), 4, 2),
        ((7, 8, 2), 3, 3),
        ((9, 10, 2), 3, 2),
        ((5, 6, 2), 3, 1),
    ],
)
def test_block_convolution_and_its_gradients_equal_haiku_conv2d(shape, kernel, stride):
    def outputs_and_gradients(make_layer):
        layer = hk.without_apply_rng(hk.transform(lambda x: make_layer()(x)))
        images = random_like(np.zeros((2, *shape)), 0)
        params = random_like(jax.eval_shape(layer.init, jax.random.PRNGKey(0), images), 1)

        @quick_jit
        def run(params, images):
            outputs, pull_back = jax.vjp(layer.apply, params, images)
            return outputs, pull_back(random_like(outputs, 2))

        return run(params, images)

    assert_trees_close(
        outputs_and_gradients(lambda: BlockConvolution(3, kernel, stride, name="c")),
        outputs_and_gradients(lambda: hk.Conv2D(3, kernel, stride, padding="VALID", name="c")),
        atol=2e-4,
    )


def test_bytes_are_scaled_and_categories_are_one_hot():
    spec = {"bytes": specs.Array((2,), np.uint8), "kind": specs.DiscreteArray(3)}
    observation = {"bytes": np.array([[255, 51]], np.uint8), "kind": np.array([2])}
    encoder = hk.transform(lambda x: encode(x, spec, NetworkConfig(mlp=())))
    np.testing.assert_allclose(encoder.apply({}, None, observation), [[1, 0.2, 0, 0, 1]], 1e-6)


def test_an_atari_frame_gives_the_papers_7_by_7_by_64_features():
    spec = specs.Array((84, 84, 1), np.uint8)
    encoder = hk.transform(lambda x: encode(x, spec, NetworkConfig()))
    frames = np.zeros((2, 84, 84, 1), np.uint8)
    params = jax.eval_shape(encoder.init, jax.random.PRNGKey(0), frames)
    assert jax.eval_shape(encoder.apply, params, None, frames).shape == (2, 7 * 7 * 64)


def test_text_sets_the_weights_that_embed_every_cell():
    spec = {"grid": Categories((1, 3), np.uint8, 0, 1), "text": text_spec(1)}
    texts = np.stack([encode_text(word, 1) for word in ("zero", "one")])
    observation = {"grid": np.uint8([[[0, 1, 1]]] * 2), "text": texts}
    config = NetworkConfig(cell_width=1, mlp=(), precision="float32")
    network = hk.without_apply_rng(hk.transform(lambda x: encode(x, spec, config)))
    params = jax.tree.map(np.zeros_like, network.init(jax.random.PRNGKey(0), observation))
    for value, text in enumerate(texts):  # Number `value` of the summary is 1 for this text only.
        digits = np.eye(16)[text].ravel()
        params["text"]["w"][:, value] = 100 * digits - 300 * (1 - digits)
        params["text_to_cell"]["w"][value, value] = 1
    marks = network.apply(params, observation)[:, -3:]
    np.testing.assert_allclose(marks, [[1, 0, 0], [0, 1, 1]], atol=1e-6)


def test_the_mlp_sees_the_cells_and_their_maxima_by_row_by_column_and_overall():
    spec, grid = Categories((2, 3), np.uint8, 0, 5), np.uint8([[[1, 5, 0], [4, 2, 3]]])
    config = NetworkConfig(cell_width=1, pool_cells=True, mlp=(), precision="float32")
    network = hk.without_apply_rng(hk.transform(lambda x: encode(x, spec, config)))
    own_value = {"cell": {"w": np.arange(6.0)[:, None], "b": np.zeros(1)}}
    np.testing.assert_allclose(network.apply(own_value, grid), [[*grid.flat, 5, 4, 4, 5, 3, 5]])


@pytest.mark.parametrize(
    ("spec", "embedded"),
    [
        (specs.Array((9, 9, 3), np.uint8), True),
        (specs.Array((10, 10, 4), bool), True),
        (specs.Array((9, 9, 3), np.float32), False),
        (specs.Array((84, 84, 3), np.uint8), False),
        (specs.Array((8, 8, 119), bool), False),
        (Frames((3, 9, 9), np.uint8), False),
    ],
)
def test_the_pixels_of_a_small_image_share_one_layer(spec, embedded):
    config = NetworkConfig(cell_width=5, pixel_cells=True, pool_cells=True)
    network = hk.transform(lambda x: encode(x, spec, config))
    params = jax.eval_shape(network.init, jax.random.PRNGKey(0), spec.generate_value()[None])
    shapes = [layer["w"].shape for name, layer in params.items() if name == "cell"]
    assert shapes == [(spec.shape[-1], 5)] * embedded


def test_text_is_still_text_in_another_process_and_in_a_saved_run():
    spec = Spec(text_spec(4), specs.DiscreteArray(2))
    saved = spec_from_json(json.loads(json.dumps(spec_to_json(spec))))
    for copy in (saved, pickle.loads(pickle.dumps(spec))):
        assert type(copy.observations) is Text
        assert copy == spec


def test_the_pixels_of_a_small_image_are_standardised_together_channel_by_channel():
    spec = Spec(specs.Array((1, 2, 2), np.uint8), specs.DiscreteArray(2))
    config = NetworkConfig(cell_width=5, pixel_cells=True, standardise_inputs=True)
    image = np.uint8([[[[[0, 9], [4, 1]]]]])
    statistics = update_statistics(spec, initial_statistics(spec, config), image, updates=0)
    np.testing.assert_allclose(standardise(spec, statistics, image).ravel(), [-1, 1, 1, -1])
