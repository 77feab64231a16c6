"""The recurrence of several LSTMs, in one scan and with a hand-written gradient.

The input projection is the caller's, made for all steps at once. What is left for each step is
one matrix product, forwards and backwards; the kernel's gradient is a single product afterwards.
Gates are ordered and biased as in `hk.LSTM`.

Shapes: T steps, K networks, B sequences, U units.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Recurrence(NamedTuple):
    """Inputs of K LSTMs. Products run in the dtype of `kernel`; the state is float32."""

    projected: jax.Array  # [T, K, B, 4U]; inputs times their weights, plus bias.
    kernel: jax.Array  # [K, U, 4U]
    hidden: jax.Array  # [K, B, U]
    cell: jax.Array  # [K, B, U]


class Unrolled(NamedTuple):
    outputs: jax.Array  # [T, K, B, U]
    hidden: jax.Array  # [K, B, U]; after the last step.
    cell: jax.Array  # [K, B, U]


class _Tape(NamedTuple):
    """What each step of the trained networks started from."""

    gates: jax.Array  # [T, K, B, 4U]
    hidden: jax.Array  # [T, K, B, U]
    cell: jax.Array  # [T, K, B, U]


_Pair = tuple[jax.Array, jax.Array]
_Residuals = tuple[_Tape, jax.Array, jax.Array]


@jax.custom_vjp
def unroll_lstms(trained: Recurrence, frozen: Recurrence | None, first: jax.Array) -> Unrolled:
    """Unrolls the trained networks and after them, along K, the frozen ones.

    The state is zeroed where `first` [T, B] is set. Frozen networks get no gradient.
    """
    return _forward(trained, frozen, first)[0]


def _activate(gates: jax.Array, cell: jax.Array) -> _Pair:
    write, content, forget, read = jnp.split(gates.astype(jnp.float32), 4, axis=-1)
    cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(content)
    return jax.nn.sigmoid(read) * jnp.tanh(cell), cell


def _forward(
    trained: Recurrence, frozen: Recurrence | None, first: jax.Array
) -> tuple[Unrolled, _Residuals]:
    count, dtype = len(trained.kernel), trained.kernel.dtype
    every = trained
    if frozen is not None:
        axes = Recurrence(1, 0, 0, 0)  # type: ignore[arg-type]
        every = jax.tree.map(
            lambda a, b, axis: jnp.concatenate([a, b], axis), trained, frozen, axes
        )

    def step(state: _Pair, inputs: _Pair) -> tuple[_Pair, Any]:
        projected, reset = inputs
        hidden, cell = (jnp.where(reset[:, None], 0, part) for part in state)
        hidden = hidden.astype(dtype)
        if len(first) == 1:  # An actor's step would spend longer stacking kernels than using them.
            gates = projected + jnp.stack(
                [h @ w for h, w in zip(hidden, every.kernel, strict=True)]
            )
        else:
            gates = projected + hidden @ every.kernel
        state = _activate(gates, cell)
        return state, (state[0].astype(dtype), _Tape(gates[:count], hidden[:count], cell[:count]))

    state, (outputs, tape) = jax.lax.scan(
        step, (every.hidden, every.cell), (every.projected, first), unroll=_steps_per_iteration()
    )
    return Unrolled(outputs, *state), (tape, trained.kernel, first)


def _backward(residuals: _Residuals, d_unrolled: Unrolled) -> tuple[Recurrence, None, None]:
    tape, kernel, first = residuals
    count = len(kernel)
    transposed = kernel.swapaxes(1, 2)

    def step(d_state: _Pair, inputs: tuple[jax.Array, ...]) -> tuple[_Pair, jax.Array]:
        gates, cell, d_output, reset = inputs
        d_gates, d_cell = jax.vjp(_activate, gates, cell)[1]((d_state[0] + d_output, d_state[1]))
        d_hidden = (d_gates @ transposed).astype(jnp.float32)
        keep = ~reset[:, None]
        return (d_hidden * keep, d_cell * keep), d_gates

    d_state, d_gates = jax.lax.scan(
        step,
        (d_unrolled.hidden[:count], d_unrolled.cell[:count]),
        (tape.gates, tape.cell, d_unrolled.outputs[:, :count], first),
        reverse=True,
        unroll=_steps_per_iteration(),
    )
    d_kernel = jnp.stack(
        [jnp.einsum("tbu,tbg->ug", tape.hidden[:, k], d_gates[:, k]) for k in range(count)]
    )
    return Recurrence(d_gates, d_kernel, *d_state), None, None


def _steps_per_iteration() -> int:
    """Returns how far to unroll the scan. On a GPU, each iteration costs extra kernel launches."""
    return 1 if jax.default_backend() == "cpu" else 8


unroll_lstms.defvjp(_forward, _backward)
