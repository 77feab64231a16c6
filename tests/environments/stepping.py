"""Makes and steps batches, for the tests of environments."""

import contextlib

import jax
import numpy as np

from agent57_acme.config import load_config
from agent57_acme.environments.registry import batch_factory, with_canonical_name


def open_batch(source, size=1, seed=0, threads=1, **settings):
    """`source` is a name, or a function of a seed."""
    name, make = (source, None) if isinstance(source, str) else ("mine:make", source)
    config = with_canonical_name(load_config("", {"env": {"name": name, **settings}}))
    return contextlib.closing(batch_factory(config.env, make)(size, seed, threads))


def step(batch, *actions):
    batch.send(np.array(actions, np.int32))
    return batch.receive()


def play(batch, steps):
    """Takes seeded legal actions, and returns the timesteps stacked as [T, B, ...]."""
    rng, timesteps = np.random.default_rng(0), [batch.reset()]
    for _ in range(steps):
        liking = 1 + rng.random((batch.size, batch.spec.action_count))
        legal = batch.spec.legal_actions(timesteps[-1].observation)
        timesteps.append(step(batch, *np.argmax(liking if legal is None else liking * legal, -1)))
    return jax.tree.map(lambda *parts: np.stack(parts), *timesteps)


def assert_same(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), first, second)
