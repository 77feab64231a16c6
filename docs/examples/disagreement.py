"""Curiosity as disagreement (Pathak et al. 2019): --set intrinsic.reward=disagreement:Disagreement

It uses the action, a random key, whole sequences and the product's encoder.
"""

import haiku as hk
import jax
import jax.numpy as jnp

import agent57_acme as a57


class Disagreement(a57.IntrinsicReward):
    """Pays the variance among several models' predictions of the next features."""

    raw_observations = True  # The encoder normalises them.

    def __init__(self, spec, config, models=5, width=32):
        self._actions, self._models, self._width = spec.action_count, models, width
        self._encoder = a57.Encoder(spec, config, width)
        self._model = hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP([64, width])(x)))

    def init(self, key):  # Only the models are trained, so the encoder goes with the statistics.
        encoder_key, models_key = jax.random.split(key)
        encoder, inputs = self._encoder.init(encoder_key)
        example = jnp.zeros((1, self._width + self._actions))
        keys = jax.random.split(models_key, self._models)
        models = jax.vmap(self._model.init, (0, None))(keys, example)
        return models, {"encoder": encoder, "inputs": inputs}

    def initial_state(self, batch, carried):
        return jnp.zeros((batch, self._width))  # The features of the previous observation.

    def step(self, params, statistics, state, arrival):
        reward = self._predict(params, state, arrival.previous_action).var(axis=0).mean(axis=-1)
        return reward, self._features(statistics, arrival.observation), {}

    def sequence_loss(self, params, statistics, batch):
        steps = batch.steps  # Each field is [B, T].
        observation = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), batch.observation)
        inputs = self._encoder.update(statistics["inputs"], observation)
        statistics = statistics | {"inputs": inputs}
        features = self._features(statistics, observation).reshape(*steps.action.shape, -1)
        predicted = self._predict(params, features[:, :-1], steps.action[:, :-1])
        errors = jnp.mean((predicted - features[:, 1:]) ** 2, axis=-1)  # [models, B, T - 1]
        # Each model learns from a random half of the transitions that lie within an episode.
        used = jax.random.bernoulli(batch.key, 0.5, errors.shape) & ~steps.first[:, 1:]
        loss = jnp.sum(used * errors) / jnp.maximum(used.sum(), 1)
        return loss, (statistics, {"feature_spread": features.std()})

    def _features(self, statistics, observation):
        return self._encoder.apply(statistics["encoder"], statistics["inputs"], observation)

    def _predict(self, params, features, action):  # [..., width], [...] -> [models, ..., width]
        inputs = jnp.concatenate([features, jax.nn.one_hot(action, self._actions)], axis=-1)
        return jax.vmap(self._model.apply, (0, None))(params, inputs)
