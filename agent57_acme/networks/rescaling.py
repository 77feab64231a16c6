"""Value rescaling (Pohlen et al. 2018): networks output h(Q)."""

import jax
import jax.numpy as jnp

_SLOPE = 1e-3


def rescale(x: jax.Array) -> jax.Array:
    """h(x) = sign(x) (sqrt(|x| + 1) - 1) + 0.001 x, in a form that is exact near 0."""
    return x / (jnp.sqrt(jnp.abs(x) + 1) + 1) + _SLOPE * x


def unrescale(y: jax.Array) -> jax.Array:
    """The inverse of h, with no subtraction to lose digits in float32.

    With s = sqrt(|x| + 1) - 1, |y| = 0.001 s² + 1.002 s and |x| = s (s + 2).
    """
    linear = 1 + 2 * _SLOPE
    signed_root = 2 * y / (linear + jnp.sqrt(linear**2 + 4 * _SLOPE * jnp.abs(y)))
    return signed_root * (jnp.abs(signed_root) + 2)
