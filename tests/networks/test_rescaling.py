import jax.numpy as jnp
import numpy as np
from helpers import GOLDEN, eager_and_jit

from agent57_acme.networks.rescaling import rescale, unrescale


@eager_and_jit
def test_rescale_matches_golden(run):
    x, h = GOLDEN["rescale"]["x"], GOLDEN["rescale"]["h"]
    np.testing.assert_allclose(run(rescale)(jnp.array(x)), h, rtol=1e-6)
    np.testing.assert_allclose(run(unrescale)(jnp.array(h)), x, rtol=1e-6)


@eager_and_jit
def test_round_trip_keeps_its_digits_at_every_magnitude(run):
    x = np.geomspace(1e-8, 1e7, 61, dtype=np.float32) * np.array([[1], [-1]], np.float32)
    np.testing.assert_allclose(run(lambda x: unrescale(rescale(x)))(x), x, rtol=2e-6)
