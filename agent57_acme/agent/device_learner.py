"""A learner on the same device as replay, which samples, updates and reweighs in one call."""

import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.learner import Learner, initial_state, jitted_update
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import LearnerState
from agent57_acme.environments.steps import Metrics, Sequences
from agent57_acme.networks.encoder import has_images
from agent57_acme.replay.device import DeviceReplay, Index, draw_sample, reweigh

_MOST_UPDATES_IN_A_CALL = 8  # A call cannot be interrupted.
_Carry = tuple[LearnerState, Index, Metrics]


class DeviceLearner(Learner):
    """Compiles its update in the background, while the run starts and replay fills."""

    def __init__(self, networks: Networks, key: jax.Array, replay: DeviceReplay) -> None:
        self._replay = replay
        self._most_updates = _MOST_UPDATES_IN_A_CALL if _may_loop(networks) else 1
        arguments = initial_state.eval_shape(networks, key), replay.index, replay.storage
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
        compiler = ThreadPoolExecutor(1, "compile_update")
        self._compiled = compiler.submit(
            lambda: _learn.lower(networks, *shapes, np.int32(1)).compile()
        )
        compiler.shutdown(wait=False)
        super().__init__(networks, key, replay)

    def learn(self, most: int = 1) -> int:
        replay, count = self._replay, min(most, 1 if self._slow else self._most_updates)
        if not replay.ready:
            return 0
        learn = self._compiled.result()
        replay.index = self._advance(
            count, lambda state: learn(state, replay.index, replay.storage, np.int32(count))
        )
        return count


def _may_loop(networks: Networks) -> bool:
    """XLA's CPU backend is slow at convolutions inside a loop, and a plug-in may use some."""
    config = networks.config
    images = has_images(networks.spec.observations, config.network)
    may_convolve = images or config.network.torso or ":" in config.intrinsic.reward
    return jax.default_backend() != "cpu" or not may_convolve


@functools.partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
def _learn(
    networks: Networks, state: LearnerState, index: Index, storage: Sequences, count: jax.Array
) -> _Carry:
    """Makes `count` updates, and returns their mean metrics. One program serves every count."""
    config = networks.config

    def learn_once(state: LearnerState, index: Index) -> _Carry:
        key, sample = draw_sample(storage, index, config.learner.batch_size)
        state, priorities, metrics = jitted_update(
            networks, state, sample.sequences, sample.probability
        )
        exponent = config.replay.priority_exponent
        return state, reweigh(index._replace(key=key), sample.keys, priorities, exponent), metrics

    def add_update(_: jax.Array, carry: _Carry) -> _Carry:
        state, index, metrics = learn_once(*carry[:2])
        return state, index, {name: carry[2][name] + metrics[name] / count for name in metrics}

    if not _may_loop(networks):
        return learn_once(state, index)
    # This traces `jitted_update`, and the loop reuses the trace.
    metrics = jax.eval_shape(learn_once, state, index)[2]
    zeros = {name: jnp.zeros(metric.shape) for name, metric in metrics.items()}
    return jax.lax.fori_loop(0, count, add_update, (state, index, zeros))
