import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_trees_close, largest, quick_jit, random_like

from agent57_acme.networks.lstm import Recurrence, Unrolled, unroll_lstms

TIME, BATCH, UNITS = 7, 3, 5
RESETS = np.zeros((TIME, BATCH), bool)
RESETS[[0, 3, 4, 6], [0, 1, 1, 0]] = True  # At both ends and twice running; none in column 2.


def random_recurrence(count, seed):
    state = (count, BATCH, UNITS)
    shapes = [(TIME, count, BATCH, 4 * UNITS), (count, UNITS, 4 * UNITS), state, state]
    return random_like(Recurrence(*map(np.zeros, shapes)), seed, scale=0.7)


def haiku_lstms(trained, frozen, first):
    @hk.transform
    def unroll(inputs, hidden, cell):
        core = hk.ResetCore(hk.LSTM(UNITS))
        return hk.dynamic_unroll(core, (inputs, first), hk.LSTMState(hidden, cell))

    def one(projected, kernel, hidden, cell):
        # The inputs are already projected, so their weights are the identity.
        linear = {"w": jnp.concatenate([jnp.eye(4 * UNITS), kernel]), "b": jnp.zeros(4 * UNITS)}
        outputs, state = unroll.apply({"lstm/linear": linear}, None, projected, hidden, cell)
        return Unrolled(outputs, *state)

    each = jax.vmap(one, in_axes=(1, 0, 0, 0), out_axes=Unrolled(1, 0, 0))
    parts = [each(*trained)] + ([jax.lax.stop_gradient(each(*frozen))] if frozen else [])
    return jax.tree.map(lambda axis, *x: jnp.concatenate(x, axis), Unrolled(1, 0, 0), *parts)


def outputs_and_gradients(function, trained, frozen, first):
    @quick_jit
    def run(trained, frozen):
        outputs, pull_back = jax.vjp(lambda *x: function(*x, first), trained, frozen)
        cotangent = jax.tree.map(lambda x, y: x.astype(y.dtype), random_like(outputs, 2), outputs)
        return outputs, pull_back(cotangent)

    return jax.tree.map(lambda x: np.array(x, np.float32), run(trained, frozen))


@pytest.mark.parametrize(
    ("trained", "frozen", "first"),
    [(1, 0, RESETS & False), (2, 0, RESETS), (2, 2, RESETS)],
    ids=["plain", "resets", "frozen"],
)
def test_outputs_and_gradient_equal_autodiff_of_haiku_lstm(trained, frozen, first):
    inputs = random_recurrence(trained, 0), random_recurrence(frozen, 1) if frozen else None, first
    expected = outputs_and_gradients(haiku_lstms, *inputs)
    assert all(largest(part) > 0.01 for part in expected[1][0])
    assert_trees_close(outputs_and_gradients(unroll_lstms, *inputs), expected)


def test_bfloat16_products_stay_near_float32():
    exact = random_recurrence(2, 0)
    rough = exact._replace(
        projected=exact.projected.astype(jnp.bfloat16), kernel=exact.kernel.astype(jnp.bfloat16)
    )
    assert_trees_close(
        outputs_and_gradients(unroll_lstms, rough, None, RESETS),
        outputs_and_gradients(unroll_lstms, exact, None, RESETS),
        rtol=0.05,
        atol=0.05,
    )
