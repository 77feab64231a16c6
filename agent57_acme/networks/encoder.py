"""Turns observations into features, following their spec."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import NetworkConfig
from agent57_acme.environments.spec import Categories, Frames, Text, height_axis
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.convolution import BlockConvolution

_FEW_CHANNELS = 8
_PIXEL_CHANNELS = 16  # With more, embedding a pixel in a few numbers would lose too much.
_TEXT_WIDTH = 32
_CELLS = hk.initializers.TruncatedNormal(0.6)  # Only a few of a cell's one-hot inputs are on.


def encode(observation: Tree, spec: Tree, config: NetworkConfig) -> jax.Array:
    """Turns [N, ...] into [N, features]. Call it inside `hk.transform`.

    Each image large enough for the convolutions goes through its own. All else is flattened
    into one MLP, after the cells of any grid have gone through one layer that they share. Any
    text is then summed up in a few numbers, and also sets the weights of that layer.
    """
    dtype = compute_dtype(config)
    pairs = zip(jax.tree.leaves(observation), jax.tree.leaves(spec), strict=True)
    parts = [(_to_numbers(part, each, config).astype(dtype), each) for part, each in pairs]
    texts = [x.reshape(len(x), -1) for x, each in parts if is_summarised_text(each, config)]
    summary = _summarise(jnp.concatenate(texts, axis=-1)) if texts else None
    features, vectors = [], [] if summary is None else [summary]
    for numbers, part_spec in parts:
        if is_summarised_text(part_spec, config):
            continue
        if is_cell_grid(part_spec, config):
            numbers = _embed_cells(numbers, summary, config.cell_width)
        if is_image(part_spec, config):
            features.append(_convolve(channels_last(numbers, part_spec), config))
        else:
            vectors.append(numbers.reshape(len(numbers), -1))
            if config.pool_cells and is_cell_grid(part_spec, config):
                vectors.append(pool_cells(numbers))
    if vectors:
        hidden = jnp.concatenate(vectors, axis=-1)
        for width in config.mlp:
            hidden = hk.Linear(width, name="mlp")(hidden)
            hidden = jax.nn.relu(jax.nn.standardize(hidden) if config.normalise_mlp else hidden)
        features.append(hidden)
    return jnp.concatenate(features, axis=-1)


def is_image(spec: specs.Array, config: NetworkConfig) -> bool:
    """Whether `spec` has a height and a width that fit the convolutions."""
    if len(spec.shape) not in (2, 3) and not isinstance(spec, Frames):
        return False
    side = min(_sides(spec))
    for _, kernel, stride in config.convolutions:
        side = (side - kernel) // stride + 1
    return side >= 1


def has_images(spec: Tree, config: NetworkConfig) -> bool:
    return any(is_image(part, config) for part in jax.tree.leaves(spec))


def is_cell_grid(spec: specs.Array, config: NetworkConfig) -> bool:
    """Whether `spec` is a grid whose cells are embedded one by one."""
    return is_category_grid(spec, config) or is_pixel_grid(spec, config)


def is_category_grid(spec: specs.Array, config: NetworkConfig) -> bool:
    is_grid = is_categorical(spec) and len(spec.shape) in (2, 3) and not isinstance(spec, Text)
    return bool(config.cell_width) and is_grid


def is_pixel_grid(spec: specs.Array, config: NetworkConfig) -> bool:
    """Whether `spec` is an image [H, W, C] too small to convolve, whose pixels are its cells."""
    if not (config.cell_width and config.pixel_cells) or isinstance(spec, Frames):
        return False
    has_pixels = spec.dtype in (np.uint8, np.bool_) and not is_categorical(spec)
    has_few_channels = len(spec.shape) == 3 and spec.shape[2] <= _PIXEL_CHANNELS
    return has_pixels and has_few_channels and not is_image(spec, config)


def is_summarised_text(spec: specs.Array, config: NetworkConfig) -> bool:
    return bool(config.cell_width) and isinstance(spec, Text)


def is_byte_image(spec: specs.Array, config: NetworkConfig) -> bool:
    return is_image(spec, config) and spec.dtype == np.uint8 and not is_categorical(spec)


def is_categorical(spec: specs.Array) -> bool:
    return isinstance(spec, specs.DiscreteArray | Categories)


def activation_count(spec: Tree, config: NetworkConfig) -> int:
    """Returns the numbers that `encode` computes for one observation."""
    total = sum(config.mlp)
    for part in jax.tree.leaves(spec):
        total += math.prod(part.shape)
        if is_categorical(part):
            total += math.prod(part.shape) * int(np.max(part.maximum))
        if is_cell_grid(part, config):
            total += math.prod(part.shape[:2]) * config.cell_width
        if is_image(part, config):
            sides = np.array(_sides(part))
            for channels, kernel, stride in config.convolutions:
                sides = (sides - kernel) // stride + 1
                total += channels * int(sides.prod())
    return total


def compute_dtype(config: NetworkConfig) -> Any:
    if hk.running_init():  # Parameters are always float32.
        return jnp.float32
    if config.precision == "auto":
        return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return jnp.dtype(config.precision)


@contextlib.contextmanager
def parameters_follow_inputs() -> Iterator[None]:
    """Casts each parameter to the dtype that its module asks for, which is its input's."""
    with hk.custom_getter(lambda get, value, context: get(value.astype(context.original_dtype))):
        yield


def _summarise(text: jax.Array) -> jax.Array:  # [N, X] -> [N, _TEXT_WIDTH]
    return jnp.tanh(hk.Linear(_TEXT_WIDTH, name="text")(text))


def _embed_cells(
    cells: jax.Array,  # [N, H, W, C]
    summary: jax.Array | None,  # [N, _TEXT_WIDTH]
    width: int,
) -> jax.Array:  # [N, H, W, width]
    """With weights that depend on the text, one unit can mark whichever cells the text names."""
    embedded = hk.Linear(width, w_init=_CELLS, name="cell")(cells)
    if summary is not None:
        weights = hk.Linear(cells.shape[-1] * width, name="text_to_cell")(summary)
        embedded += jnp.einsum("nhwc,ncd->nhwd", cells, weights.reshape(len(cells), -1, width))
    return jax.nn.relu(embedded)


def pool_cells(cells: jax.Array) -> jax.Array:  # [N, H, W, C] -> [N, (H + W + 1) × C]
    """Returns each unit's maximum in every row, in every column and in the whole grid.

    What is learnt about an object in one cell then carries over to the other cells.
    """
    rows, columns = cells.max(axis=2), cells.max(axis=1)
    pooled = jnp.concatenate([rows, columns, rows.max(axis=1, keepdims=True)], axis=1)
    return pooled.reshape(len(cells), -1)


def _to_numbers(part: jax.Array, spec: specs.Array, config: NetworkConfig) -> jax.Array:
    if jnp.issubdtype(part.dtype, jnp.floating) and not is_byte_image(spec, config):
        return part  # Integers too, once they are standardised.
    if is_categorical(spec):
        return one_hot(part, spec)
    return part.astype(jnp.float32) * (1 / 255) if spec.dtype == np.uint8 else part


def one_hot(part: jax.Array, spec: specs.BoundedArray) -> jax.Array:
    """Turns [..., C] into [..., categories of all C channels]. A grid has one channel."""
    shape = spec.shape if len(spec.shape) in (1, 3) else (*spec.shape, 1)
    lowest, highest = (
        np.broadcast_to(bound, spec.shape).reshape(-1, shape[-1]).astype(int)
        for bound in (spec.minimum, spec.maximum)
    )
    channels = part.reshape(*part.shape[: part.ndim - len(spec.shape)], *shape).astype(jnp.int32)
    bounds = zip(lowest.min(axis=0), highest.max(axis=0), strict=True)
    values = [np.arange(low, high + 1, dtype=np.int32) for low, high in bounds]
    owners = np.repeat(np.arange(len(values)), [len(each) for each in values])
    if len(values) > _FEW_CHANNELS:
        return channels[..., owners] == np.concatenate(values)
    spread = channels[..., :1]  # Selecting is three times faster than gathering or concatenating.
    for channel in range(1, len(values)):
        spread = jnp.where(owners == channel, channels[..., channel, None], spread)
    return spread == np.concatenate(values)


def _height_axis(spec: specs.Array) -> int:
    return height_axis(spec.shape) if isinstance(spec, Frames) else 0


def _sides(spec: specs.Array) -> tuple[int, ...]:
    return spec.shape[_height_axis(spec) :][:2]


def channels_last(images: jax.Array, spec: specs.Array) -> jax.Array:  # -> [N, H, W, C]
    height = 1 + _height_axis(spec)
    images = jnp.moveaxis(images, (height, height + 1), (1, 2))
    return images.reshape(*images.shape[:3], -1)


def _convolve(images: jax.Array, config: NetworkConfig) -> jax.Array:
    for channels, kernel, stride in config.convolutions:
        images = jax.nn.relu(BlockConvolution(channels, kernel, stride, name="conv")(images))
    return images.reshape(len(images), -1)
