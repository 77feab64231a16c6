"""A convolution layer arranged for speed."""

import math

import haiku as hk
import jax
import jax.numpy as jnp

_CPU_FRAMES_PER_CHUNK = 8


class BlockConvolution(hk.Module):
    """Equals `hk.Conv2D` with VALID padding, and has the same parameters.

    When the stride divides the kernel, each stride × stride block of pixels moves into the
    channels, so that 8 × 8 with stride 4 becomes 2 × 2 with stride 1. That suits matrix units,
    and spares the backward pass from multiplying the zeros between strides.
    """

    def __init__(self, channels: int, kernel: int, stride: int, name: str | None = None) -> None:
        super().__init__(name)
        self._channels, self._kernel, self._stride = channels, kernel, stride

    def __call__(self, images: jax.Array) -> jax.Array:  # [N, H, W, C] -> [N, H', W', channels]
        size, stride, depth = self._kernel, self._stride, images.shape[-1]
        initial = hk.initializers.TruncatedNormal((size * size * depth) ** -0.5)
        shape = (size, size, depth, self._channels)
        weights = hk.get_parameter("w", shape, images.dtype, initial)
        bias = hk.get_parameter("b", shape[-1:], images.dtype, hk.initializers.Constant(0))
        if stride > 1 and size % stride == 0:
            images = _blocks_to_channels(images, stride)
            weights = _blocks_to_channels(weights.transpose(3, 0, 1, 2), stride)
            weights, stride = weights.transpose(1, 2, 3, 0), 1
        if stride == 1 and not hk.running_init() and jax.default_backend() == "cpu":
            return _convolve_on_cpu(images, weights, bias)
        return _convolve(images, weights, stride) + bias


def _convolve(images: jax.Array, weights: jax.Array, stride: int = 1) -> jax.Array:
    return jax.lax.conv_general_dilated(
        images, weights, (stride, stride), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _blocks_to_channels(images: jax.Array, block: int) -> jax.Array:
    """Turns [N, H, W, C] into [N, H / block, W / block, block² C], dropping any remainder."""
    count, height, width, depth = images.shape
    rows, columns = height // block, width // block
    blocks = images[:, : rows * block, : columns * block]
    blocks = blocks.reshape(count, rows, block, columns, block * depth)
    return blocks.swapaxes(2, 3).reshape(count, rows, columns, block * block * depth)


@jax.custom_vjp
def _convolve_on_cpu(images: jax.Array, weights: jax.Array, bias: jax.Array) -> jax.Array:
    """A convolution whose weight gradient is summed a few frames at a time.

    That gradient needs the frames transposed, which is slow unless they fit in the cache.
    """
    return _convolve(images, weights) + bias


_Pair = tuple[jax.Array, jax.Array]


def _forward(images: jax.Array, weights: jax.Array, bias: jax.Array) -> tuple[jax.Array, _Pair]:
    return _convolve(images, weights) + bias, (images, weights)


def _backward(residuals: _Pair, d_output: jax.Array) -> tuple[jax.Array, ...]:
    images, weights = residuals
    (d_images,) = jax.linear_transpose(lambda x: _convolve(x, weights), images)(d_output)

    def add_chunk(total: jax.Array, chunk: _Pair) -> tuple[jax.Array, None]:
        part = _convolve(chunk[0].transpose(3, 1, 2, 0), chunk[1].transpose(1, 2, 0, 3))
        return total + part.astype(jnp.float32), None

    frames = math.gcd(len(images), _CPU_FRAMES_PER_CHUNK)
    chunks = jax.tree.map(lambda x: x.reshape(-1, frames, *x.shape[1:]), (images, d_output))
    zeros = jnp.zeros(weights.shape).transpose(2, 0, 1, 3)
    d_weights = jax.lax.scan(add_chunk, zeros, chunks)[0].transpose(1, 2, 0, 3)
    rows = d_output.reshape(-1, d_output.shape[-1])
    # Summing by a matrix product is much faster than XLA's column sum.
    d_bias = jnp.ones(len(rows), rows.dtype) @ rows
    return d_images, d_weights.astype(weights.dtype), d_bias


_convolve_on_cpu.defvjp(_forward, _backward)
