"""The same Q networks from Haiku's stock parts, in float32: the learner's baseline."""

from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import STEP_WIDTH, Step, Tree, unpack
from agent57_acme.networks.q_network import QNetworks, QParams


class PlainQNetworks(QNetworks):
    """Unrolls each whole network with `hk.dynamic_unroll`.

    With `batch_apply`, the torso and heads leave the loop through `hk.BatchApply`, as in Acme.
    """

    def __init__(self, spec: Spec, config: Config, batch_apply: bool) -> None:
        super().__init__(spec, config)
        self._batch_apply = batch_apply
        self._plain = hk.without_apply_rng(hk.transform(self._unroll_one))

    def init(self, key: jax.Array) -> QParams:
        steps = unpack(jnp.zeros((1, 1, STEP_WIDTH)))
        example = self._spec.blank_observation(1, 1), steps, jnp.zeros(self.state_shape(1))[:, 0]
        keys = jax.random.split(key, len(self.names))
        return {name: self._plain.init(keys[k], *example) for k, name in enumerate(self.names)}

    def unroll(
        self, params: tuple[QParams, ...], states: tuple[Any, ...], observation: Tree, steps: Step
    ) -> tuple[tuple[jax.Array, ...], tuple[jax.Array, ...]]:
        frames = observation.swapaxes(0, 1)
        values, finals = [], []
        for group, state in zip(params, states, strict=True):
            outputs = [
                self._plain.apply(group[name], frames, steps, state[:, k])
                for k, name in enumerate(self.names)
            ]
            values.append(jnp.stack([q for q, _ in outputs], axis=-2))
            finals.append(jnp.stack([final for _, final in outputs], axis=1))
        return tuple(values), tuple(finals)

    def _unroll_one(self, frames: jax.Array, steps: Step, state: jax.Array) -> tuple[Any, Any]:
        config, actions = self._config, self._spec.action_count
        layers: list[Any] = [lambda x: x.astype(jnp.float32) / 255]
        for channels, kernel, stride in config.convolutions:
            layers += [hk.Conv2D(channels, kernel, stride, padding="VALID"), jax.nn.relu]
        torso = hk.Sequential([*layers, hk.Flatten(), hk.Linear(config.torso_width), jax.nn.relu])
        lstm = hk.ResetCore(hk.LSTM(config.lstm_width))
        value, advantage = (hk.nets.MLP([config.head_width, size]) for size in (1, actions))

        def heads(hidden: jax.Array) -> jax.Array:
            advantages = advantage(hidden)
            return value(hidden) + advantages - advantages.mean(axis=-1, keepdims=True)

        def core(inputs: tuple[jax.Array, ...], state: hk.LSTMState) -> tuple[Any, Any]:
            x, context, first = inputs
            x = x if self._batch_apply else torso(x)
            hidden, state = lstm((jnp.concatenate([x, context], axis=-1), first), state)
            return (hidden if self._batch_apply else heads(hidden)), state

        x = hk.BatchApply(torso)(frames) if self._batch_apply else frames
        inputs = (x, self.context(steps), steps.first)
        y, final = hk.dynamic_unroll(core, inputs, hk.LSTMState(state[:, 0], state[:, 1]))
        return (hk.BatchApply(heads)(y) if self._batch_apply else y), jnp.stack(final, axis=1)
