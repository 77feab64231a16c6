"""Small networks, made-up sequences and recorded play, shared by the tests."""

import functools
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from agent57_acme.agent.behaviour import ActorIndex
from agent57_acme.agent.builder import Builder
from agent57_acme.agent.rollout import Rollout
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import load_config
from agent57_acme.environments.registry import batch_factory
from agent57_acme.environments.steps import Sequences, Step

GOLDEN = json.loads((Path(__file__).parent / "data/golden.json").read_text())

# Episodes of at most five steps, so that most sequences span an episode's end.
TINY_ROOM = {"env.name": "random_coin", "env.options": {"side": 3, "max_steps": 5}}

# At these sizes, optimising a program takes longer than running it.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})

eager_and_jit = pytest.mark.parametrize("run", [lambda f: f, quick_jit], ids=["eager", "jit"])


def debug_config(algorithm="agent57", overrides=None):
    overrides = overrides or {}
    environment = {} if "env.name" in overrides else TINY_ROOM
    return load_config(f"{algorithm},debug", {**environment, **overrides})


def make_environments(config, size, seed=0):
    return batch_factory(config.env)(size, seed, 1)


def debug_networks(algorithm="agent57", overrides=None):
    """Equal settings give the same object, and so share compiled functions."""
    return _networks(algorithm, json.dumps(overrides or {}, sort_keys=True))


@functools.cache
def _networks(algorithm, overrides):
    config = debug_config(algorithm, json.loads(overrides))
    environments = make_environments(config, 1)
    environments.close()
    return Networks(environments.spec, config)


def random_like(shapes, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: (scale * rng.normal(size=x.shape)).astype(np.float32), shapes)


@functools.cache
def random_weights(networks, seed=0):
    """Returns weights with no zero bias, and RND statistics as before the first update."""
    weights = random_like(networks.weight_shapes(), seed, scale=0.3)
    statistics = {
        name: value if name == "target" else np.float32(0)
        for name, value in weights.intrinsic_statistics.items()
    }
    return weights._replace(intrinsic_statistics=statistics)


def make_steps(shape, **fields):
    """Returns steps from the middle of an episode, but for `fields`."""
    defaults = Step(False, False, 1.0, 0.0, 0.0, 0, 0, 0, 1.0)
    dtypes = {bool: bool, int: np.int32, float: np.float32}
    values = defaults._replace(**fields)
    return Step(
        *(
            np.array(np.broadcast_to(value, shape), dtypes[type(default)])
            for value, default in zip(values, defaults, strict=True)
        )
    )


def random_steps(seed, shape, actions=4, arms=32):
    """Returns steps [T, ...] with no episode end."""
    rng = np.random.default_rng(seed)
    return make_steps(
        shape,
        extrinsic_reward=rng.normal(size=shape),
        intrinsic_reward=rng.uniform(0, 3, shape),
        previous_action=rng.integers(actions, size=shape),
        arm=rng.integers(arms, size=shape[1:]),
        action=rng.integers(actions, size=shape),
        behaviour_prob=rng.uniform(0.05, 1, shape),
    )


def end_episode(steps, time, row=..., discount=0.0):
    """Makes step `time` a last step and the next a first one, in place."""
    steps.last[time, row], steps.discount[time, row] = True, discount
    steps.first[time + 1, row], steps.previous_action[time + 1, row] = True, -1


def random_sequences(networks, seed, batch=4):
    """Returns a batch of the tiny room's shapes. An episode ends within its first sequence."""
    length = networks.config.replay.sequence_length
    steps = random_steps(seed, (length, batch), arms=networks.config.arms.count)
    end_episode(steps, length - 4, row=0)
    observation, state = random_like(
        (networks.spec.blank_observation(batch, length), np.zeros(networks.q.state_shape(batch))),
        seed,
    )
    return Sequences(observation, np.array(steps, np.float32).T.copy(), state)


def assert_trees_close(actual, expected, rtol=1e-4, atol=1e-5):
    check = functools.partial(np.testing.assert_allclose, rtol=rtol, atol=atol)
    jax.tree.map(check, actual, expected)


def largest(tree):
    return max(float(np.abs(leaf).max()) for leaf in jax.tree.leaves(tree))


def largest_difference(a, b):
    return largest(jax.tree.map(np.subtract, a, b))


class BlockList(list):
    """A block writer that keeps what it is given, and passes it on to `writer`."""

    def __init__(self, writer=None):
        self._writer = writer

    def __bool__(self):
        return True

    def write(self, block):
        self.append(block)
        if self._writer:
            self._writer.write(block)

    def stream(self):
        """Returns the observations [B, T, ...] and packed steps [B, T, ...] of all blocks."""
        parts = (block.steps[:2] for block in self)
        return jax.tree.map(lambda *blocks: np.concatenate(blocks, axis=1), *parts)


class Play:
    """A real actor in real environments, with a record of what passed between them."""

    def __init__(self, networks, size=4, seed=0, writer=None, weight_source=None):
        self._environments = make_environments(networks.config, size, seed)
        self._timesteps, self._actions = [], []
        self.blocks = BlockList(writer)
        builder, rng = Builder(networks.config), np.random.default_rng(seed)
        self.actor = builder.make_batched_actor(
            networks,
            size,
            weight_source or (lambda: random_weights(networks)),
            builder.make_behaviour(size, ActorIndex(0, 1), rng),
            rng,
            trains=True,
            writer=self.blocks,
        )
        self.rollout = Rollout(self.actor, self)

    def run(self, steps):
        for _ in range(steps):
            self.rollout.observe()
            self.rollout.act()
        return self

    def run_until(self, blocks):
        while len(self.blocks) < blocks:
            self.run(1)
        return self

    @property
    def timesteps(self):  # [B, T, ...]
        return jax.tree.map(lambda *steps: np.stack(steps, axis=1), *self._timesteps)

    @property
    def actions(self):  # [B, T]
        return np.stack(self._actions, axis=1)

    def reset(self):
        return self._keep(self._environments.reset())

    def receive(self):
        return self._keep(self._environments.receive())

    def info(self, index):
        return self._environments.info(index)

    def send(self, actions):
        self._actions.append(actions.copy())
        self._environments.send(actions)

    def _keep(self, timestep):
        self._timesteps.append(jax.tree.map(np.array, timestep))
        return timestep
