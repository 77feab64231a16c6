"""The choices that are made for a GPU, run on the CPU against the CPU's own."""

import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import debug_config, quick_jit, random_like, random_steps

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import sequence_loss
from agent57_acme.algorithm.novelty.episodic import empty_memory, episodic_reward
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import Sequences

pytestmark = pytest.mark.slow


@pytest.fixture
def on_both(monkeypatch):
    """Runs a function twice, the second time traced as if JAX's backend were a GPU."""

    def run(function, *arguments):
        on_cpu = quick_jit(lambda *a: function(*a))(*arguments)
        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
        return on_cpu, quick_jit(lambda *a: function(*a))(*arguments)

    return run


@pytest.mark.parametrize(("precision", "low", "high"), [("float32", 0, 1e-4), ("auto", 1e-4, 0.1)])
def test_gradients_agree_to_the_precision_used(on_both, precision, low, high):
    config = debug_config(overrides={"network.precision": precision, "replay.block_length": 10})
    frame = specs.Array((24, 24, 1), np.uint8)
    networks = Networks(Spec(frame, specs.DiscreteArray(4)), config)
    frames = np.random.default_rng(0).integers(256, size=(4, 20, *frame.shape), dtype=np.uint8)
    packed = np.array(random_steps(0, (20, 4)), np.float32).T
    sequences = Sequences(frames, packed, np.zeros(networks.q.state_shape(4), np.float32))
    online, target = (random_like(networks.weight_shapes().q, seed, 0.15) for seed in (0, 1))

    def gradient(online):
        return jax.grad(lambda q: sequence_loss(networks, q, target, sequences, np.ones(4))[0])(
            online
        )

    trees = on_both(gradient, online)
    assert all(leaf.dtype == np.float32 for leaf in jax.tree.leaves(trees))
    cpu, gpu = (np.concatenate([x.ravel() for x in jax.tree.leaves(tree)]) for tree in trees)
    assert low <= np.linalg.norm(gpu - cpu) / np.linalg.norm(cpu) < high


def test_searching_the_whole_memory_equals_searching_it_in_chunks(on_both):
    memory = empty_memory(3, 4, 700)
    embeddings, query = random_like((memory.embeddings, np.zeros((3, 4))), 0)
    memory = memory._replace(embeddings=embeddings, stored=np.array([3, 300, 900], np.int32))
    cpu, gpu = on_both(lambda m: episodic_reward(m, query, np.zeros(3, bool), 10)[0], memory)
    assert (cpu > 0).all()
    np.testing.assert_allclose(gpu, cpu, rtol=1e-5)
