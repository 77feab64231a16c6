"""A strided convolution computed as a dense one."""

import os

import haiku as hk
import jax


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
        if stride > int(os.environ.get("S2D", 1)) and size % stride == 0:
            images = _blocks_to_channels(images, stride)
            weights = _blocks_to_channels(weights.transpose(3, 0, 1, 2), stride)
            weights, stride = weights.transpose(1, 2, 3, 0), 1
        layout = ("NHWC", "HWIO", "NHWC")
        return bias + jax.lax.conv_general_dilated(
            images, weights, (stride, stride), "VALID", dimension_numbers=layout
        )


def _blocks_to_channels(images: jax.Array, block: int) -> jax.Array:
    """Turns [N, H, W, C] into [N, H / block, W / block, block² C], dropping any remainder."""
    count, height, width, depth = images.shape
    rows, columns = height // block, width // block
    blocks = images[:, : rows * block, : columns * block]
    blocks = blocks.reshape(count, rows, block, columns, block * depth)
    return blocks.swapaxes(2, 3).reshape(count, rows, columns, block * block * depth)
