"""Recurrent duelling Q networks.

Shapes: T steps, B sequences, K networks, U LSTM units, S value streams, A actions, and H sets of
heads: one, or one for each arm.
"""

import functools
from collections.abc import Callable
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import STEP_WIDTH, Metrics, Step, Tree, unpack
from agent57_acme.networks.encoder import parameters_follow_inputs
from agent57_acme.networks.lstm import Recurrence, unroll_lstms
from agent57_acme.networks.rescaling import rescale
from agent57_acme.networks.torso import torso

QParams = dict[str, hk.Params]  # By network name.
_OUTPUT_VARIANCE = 1e-4


class QNetworks:
    """An extrinsic and an intrinsic network that share no weight, or one for all value streams.

    All but the recurrence runs over time and batch at once, and every network shares one scan.
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        self._spec, self._config, self._arms = spec, config.network, config.arms.count
        self._torso = functools.partial(torso, spec=spec, config=config)
        separate = config.network.split and not config.network.shared_trunk
        self.names = ("extrinsic", "intrinsic") if separate else ("joint",)
        self.streams = 2 if config.network.split else 1
        self._network = hk.without_apply_rng(hk.multi_transform(self._stages))

    def init(self, key: jax.Array) -> QParams:
        example = self._spec.blank_observation(1, 1), unpack(jnp.zeros((1, 1, STEP_WIDTH)))
        keys = jax.random.split(key, len(self.names))
        return {name: self._network.init(keys[k], *example) for k, name in enumerate(self.names)}

    def state_shape(self, batch: int) -> tuple[int, ...]:
        """The recurrent state is [B, K, 2, U]: hidden then cell, and zero at first."""
        return (batch, len(self.names), 2, self._config.lstm_width)

    def unroll(
        self,
        params: tuple[QParams, ...],
        states: tuple[jax.Array, ...],  # Each [B, K, 2, U].
        observation: Tree,  # [B, T, ...]
        steps: Step,  # [T, B]
    ) -> tuple[tuple[jax.Array, ...], tuple[jax.Array, ...]]:
        """Returns values [T, B, H × S, A] and final states, for each set of parameters.

        `params` is (online,) or (online, target). Only the first gets a gradient.
        """
        before_lstm, after_lstm = self._network.apply
        params = (params[0], *jax.lax.stop_gradient(params[1:]))
        networks = [group[name] for group in params for name in self.names]
        features, projected, kernels = zip(
            *(before_lstm(network, observation, steps) for network in networks), strict=True
        )
        count = len(self.names)
        groups = [slice(start, start + count) for start in range(0, len(networks), count)]
        trained, *frozen = (
            Recurrence(
                jnp.stack(projected[group], axis=1),
                jnp.stack(kernels[group]),
                *state.transpose(2, 1, 0, 3),
            )
            for group, state in zip(groups, states, strict=True)
        )
        unrolled = unroll_lstms(trained, frozen[0] if frozen else None, steps.first)
        values = [
            after_lstm(network, features[k], unrolled.outputs[:, k])
            for k, network in enumerate(networks)
        ]
        final = jnp.stack([unrolled.hidden, unrolled.cell]).transpose(2, 1, 0, 3)
        return (
            tuple(_join_streams(values[group]) for group in groups),
            tuple(final[:, group] for group in groups),
        )

    def torso_metrics(self, params: QParams, observation: Tree) -> Metrics:
        """Returns the means of a plug-in torso's metrics, in the first network, over [N, ...]."""
        measure: Any = hk.without_apply_rng(hk.transform(self._torso))
        _, metrics = measure.apply(params[self.names[0]], observation)
        return {name: jnp.mean(value) for name, value in metrics.items()}

    def _stages(self) -> tuple[Callable[..., Any], tuple[Callable[..., Any], ...]]:
        def whole(observation: Tree, steps: Step) -> jax.Array:
            features, projected, _ = self._before_lstm(observation, steps)
            return self._after_lstm(features, projected[..., : self._config.lstm_width])

        return whole, (self._before_lstm, self._after_lstm)

    def _before_lstm(self, observation: Tree, steps: Step) -> tuple[jax.Array, ...]:
        """Returns torso features [T, B, W], LSTM inputs [T, B, 4U] and the kernel [U, 4U]."""
        config, units = self._config, self._config.lstm_width
        time, batch = steps.first.shape
        frames = jax.tree.map(lambda x: x.reshape(batch * time, *x.shape[2:]), observation)
        with parameters_follow_inputs():
            features, _ = self._torso(frames)
            features = hk.Linear(config.torso_width, name="torso")(features)
            if config.layer_norm:
                features = _layer_norm(features, "torso_norm")
            features = jax.nn.relu(features).reshape(batch, time, -1).swapaxes(0, 1)
            context = self.context(steps).astype(features.dtype)
            inputs = jnp.concatenate([features, context], axis=-1)
            initial = hk.initializers.TruncatedNormal((inputs.shape[-1] + units) ** -0.5)
            projected = hk.Linear(4 * units, w_init=initial, name="lstm_input")(inputs)
            kernel = hk.get_parameter("lstm_kernel", (units, 4 * units), inputs.dtype, initial)
        return features, projected, kernel

    def context(self, steps: Step) -> jax.Array:  # [...] -> [..., C]
        """What the LSTM sees beside the observation."""
        parts = [
            jax.nn.one_hot(steps.previous_action, self._spec.action_count),
            rescale(steps.extrinsic_reward)[..., None],
            rescale(steps.intrinsic_reward)[..., None],
        ]
        if not self._config.head_per_arm:
            parts.append(jax.nn.one_hot(steps.arm, self._arms))
        return jnp.concatenate(parts, axis=-1)

    def _after_lstm(self, features: jax.Array, hidden: jax.Array) -> jax.Array:
        """Returns this network's streams of the values, [T, B, H, S / K, A]."""
        config, actions = self._config, self._spec.action_count
        streams = self.streams // len(self.names)
        with parameters_follow_inputs():
            if config.layer_norm and config.torso_width == config.lstm_width:
                hidden = _layer_norm(hidden, "lstm_norm") + features
            elif config.layer_norm:
                hidden = jnp.concatenate([features, hidden], axis=-1)
            if config.head_per_arm:  # All heads share one hidden layer, so more arms cost little.
                outputs = self._head(hidden, self._arms * streams * (actions + 1), "arm_values")
                outputs = outputs.reshape(*hidden.shape[:2], self._arms, streams, actions + 1)
                return _duel(outputs[..., :1], outputs[..., 1:])
            values = [
                _duel(
                    self._head(hidden, 1, f"value_{stream}"),
                    self._head(hidden, actions, f"advantage_{stream}"),
                )
                for stream in range(streams)
            ]
        return jnp.stack(values, axis=-2)[:, :, None]

    def _head(self, inputs: jax.Array, outputs: int, name: str) -> jax.Array:
        hidden = hk.Linear(self._config.head_width, name=f"{name}_hidden")(inputs)
        hidden = jax.nn.relu(jax.nn.standardize(hidden) if self._config.normalise_mlp else hidden)
        # Values start near zero, or bootstrapping from the largest would pile up their noise.
        initial = hk.initializers.VarianceScaling(_OUTPUT_VARIANCE)
        output = hk.Linear(outputs, w_init=initial, name=name)
        return output(hidden.astype(jnp.float32))  # bfloat16 would tie close actions.


def _duel(value: jax.Array, advantage: jax.Array) -> jax.Array:  # [..., 1], [..., A] -> [..., A]
    return value + advantage - advantage.mean(axis=-1, keepdims=True)


def _join_streams(values: list[jax.Array]) -> jax.Array:
    """Turns each network's [T, B, H, S / K, A] into one [T, B, H × S, A]."""
    joined = jnp.concatenate(values, axis=-2)
    return joined.reshape(*joined.shape[:2], -1, joined.shape[-1])


def _layer_norm(x: jax.Array, name: str) -> jax.Array:
    return hk.LayerNorm(-1, True, True, name=name)(x.astype(jnp.float32)).astype(x.dtype)
