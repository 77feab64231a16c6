"""Stands between a plug-in reward and the algorithm, and checks all that the plug-in returns.

Shapes and dtypes are checked while JAX traces, which costs nothing at run time. A number that is
not finite cannot raise there. It is passed on in the reward or in `plug_in_loss`, where
not_finite.py looks for it.
"""

import contextlib
import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import Arrival, IntrinsicReward, Replayed, choose_transitions
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import STEP_WIDTH, Metrics, Step, Tree, unpack
from agent57_acme.errors import InputError
from agent57_acme.networks.plug_in import (
    PLUG_IN_LOSS,
    UserCode,
    abstract,
    describe,
    is_array,
    is_float,
    is_real,
)

_RETURNS = {
    "init": "(params, statistics): a tree of float arrays, and a tree of arrays of numbers",
    "initial_state": "a tree of arrays",
    "carry": "a dict of finite numbers by name",
    "step": "(rewards [B], a state like the one it was given, a dict of metrics)",
    "action_penalty": "None, or finite penalties [B, actions]",
    "renew": "a state like the one it was given",
    "revise": "finite rewards [N]",
    "revise_sequences": "finite rewards [B, T]",
    "sequence_loss": "(a scalar loss, (statistics like those it was given, a dict of metrics))",
}
_SHORT_FORMS = {"step": "reward", "sequence_loss": "loss"}
_MISSPELT = 0.8  # The share of their letters that a misspelt name has in common with the right one.


class CheckedReward(IntrinsicReward):
    def __init__(
        self,
        factory: Callable[..., Any],
        spec: Spec,
        config: Config,
        torso_metrics: Collection[str],
    ) -> None:
        self._spec, self._config = spec, config
        self._torso_metrics, self._step_metrics = set(torso_metrics), set[str]()
        names = "intrinsic.reward", config.intrinsic.reward
        returns = "an IntrinsicReward, given (spec, config, **intrinsic.options)"
        make = UserCode(*names, getattr(factory, "__name__", "function"), factory, returns)
        with make.blamed():
            self._reward = reward = factory(spec, config, **config.intrinsic.options)
        if not isinstance(reward, IntrinsicReward):
            raise make.refusal(f"returned {describe(reward)}")
        self.raw_observations = reward.raw_observations
        self.code: dict[str, UserCode] = {}
        for method, returns in _RETURNS.items():
            written = method if _overrides(reward, method) else _SHORT_FORMS.get(method, method)
            self.code[method] = UserCode(*names, written, getattr(reward, written), returns)
            self._check_spelling(method)

    def overrides(self, method: str) -> bool:
        return _overrides(self._reward, self.code[method].name)

    def try_out(self, view: Callable[[Tree], Tree]) -> None:
        """Traces every method that a run will call. `view` gives what the reward is shown."""
        config, blank = self._config, self._spec.blank_observation()
        key = jax.ShapeDtypeStruct((2,), jnp.uint32)
        weights = jax.eval_shape(self.init, key)
        with contextlib.suppress(FloatingPointError):  # A mean over no steps need not be finite.
            self.initial_state(1, self.carry(self.initial_state(1, {})))

        def act(weights: Tree, state: Tree, observation: Tree, key: jax.Array) -> None:
            step = unpack(jnp.zeros((len(jax.tree.leaves(observation)[0]), STEP_WIDTH)))
            fields = step.first, step.previous_action, step.extrinsic_reward, step.arm
            params, statistics = weights
            state = self.renew(params, statistics, state)
            self.step(params, statistics, state, Arrival(view(observation), *fields, key))

        def learn(weights: Tree, observation: Tree, key: jax.Array) -> None:
            steps, shown = unpack(jnp.zeros((*shape, STEP_WIDTH))), view(observation)
            transitions = choose_transitions(shown, steps, key, config.intrinsic.transitions)
            by_sequence = jax.tree.map(jnp.transpose, steps)
            batch = Replayed(shown, by_sequence, jnp.ones(shape[0]), key, transitions)
            with self.code["sequence_loss"].blamed():  # Some code runs, but has no gradient.
                jax.grad(self.sequence_loss, has_aux=True)(*weights, batch)
            if config.intrinsic.recompute_lifelong:
                params, statistics = weights
                self.revise_sequences(params, statistics, shown, by_sequence)

        for size in (max(2, config.actor.environments), 1):  # A saved policy plays alone.
            state = jax.eval_shape(lambda size=size: self.initial_state(size, {}))
            jax.eval_shape(act, weights, state, abstract(blank, size), key)
        shape = config.learner.batch_size, config.replay.sequence_length
        jax.eval_shape(learn, weights, abstract(blank, *shape), key)

    def init(self, key: jax.Array) -> tuple[Tree, Tree]:
        code, output = self._call("init", key)
        params, statistics = code.parts(output, 2)
        params = code.arrays("params", params, is_float)
        return params, code.arrays("statistics", statistics, is_real)

    def initial_state(self, batch: int, carried: dict[str, float]) -> Tree:
        code, state = self._call("initial_state", batch, carried)
        # An actor overwrites its state in place, so no array may stand in it twice, or be shared.
        return jax.tree.map(jnp.copy, code.arrays("state", state, is_array))

    def carry(self, state: Tree) -> dict[str, float]:
        code, carried = self._call("carry", state)
        if not isinstance(carried, Mapping):
            raise code.refusal(f"returned {describe(carried)}")
        for name, value in carried.items():
            is_number = isinstance(value, numbers.Real) or (is_real(value) and not value.shape)
            if not (is_number and isinstance(name, str)):
                raise code.refusal(f"returned {describe(value)} under {name!r}")
            if not math.isfinite(value):
                raise FloatingPointError(str(code.refusal(f"returned {value} under {name!r}")))
        return {name: float(value) for name, value in carried.items()}

    def step(
        self, params: Tree, statistics: Tree, state: Tree, arrival: Arrival
    ) -> tuple[jax.Array, Tree, Metrics]:
        code, output = self._call("step", params, statistics, _rebuilt(state), arrival)
        reward, new_state, metrics = code.parts(output, 3)
        reward = code.floats("the reward", reward, arrival.first.shape)
        state = code.like("state", new_state, state)
        metrics = code.metrics(metrics, "step", self._torso_metrics)
        self._step_metrics.update(metrics)

        # The algorithm calls these again later, but XLA computes them only once.
        if (penalty := self._penalty(state, len(reward))) is not None:
            reward = jnp.where(jnp.isfinite(penalty).all(axis=1), reward, jnp.nan)
        if self._config.intrinsic.recompute_lifelong:
            revised = self.revise(params, statistics, arrival.observation, reward)
            reward = jnp.where(jnp.isfinite(revised), reward, jnp.nan)
        return reward, state, {name: _by_environment(x, len(reward)) for name, x in metrics.items()}

    def action_penalty(self, state: Tree) -> jax.Array | None:
        """`step` has checked the shape, since the state alone does not tell the batch's size."""
        return self._reward.action_penalty(_rebuilt(state))

    def renew(self, params: Tree, statistics: Tree, state: Tree) -> Tree:
        code, renewed = self._call("renew", params, statistics, _rebuilt(state))
        return code.like("state", renewed, state)

    def revise(
        self, params: Tree, statistics: Tree, observation: Tree, stored: jax.Array
    ) -> jax.Array:
        code, revised = self._call("revise", params, statistics, observation, stored)
        return code.floats("the reward", revised, stored.shape)

    def revise_sequences(
        self, params: Tree, statistics: Tree, observation: Tree, steps: Step
    ) -> jax.Array:
        if type(self._reward).revise_sequences is IntrinsicReward.revise_sequences:
            return super().revise_sequences(params, statistics, observation, steps)
        code, revised = self._call("revise_sequences", params, statistics, observation, steps)
        return code.floats("the reward", revised, steps.first.shape)

    def sequence_loss(
        self, params: Tree, statistics: Tree, batch: Replayed
    ) -> tuple[jax.Array, tuple[Tree, Metrics]]:
        code, output = self._call("sequence_loss", _rebuilt(params), _rebuilt(statistics), batch)
        loss, rest = code.parts(output, 2)
        new_statistics, metrics = code.parts(rest, 2)
        loss = code.floats("the loss", loss, ())
        statistics = code.like("statistics", new_statistics, statistics)
        metrics = code.metrics(metrics, "loss", self._torso_metrics | self._step_metrics)
        metrics = {name: value.mean() for name, value in metrics.items()}
        if self.overrides("sequence_loss"):
            finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((params, statistics))]
            metrics[PLUG_IN_LOSS] = jnp.where(jnp.array(finite).all(), loss, jnp.nan)
        return loss, (statistics, metrics)

    def _penalty(self, state: Tree, batch: int) -> jax.Array | None:
        code, penalty = self._call("action_penalty", _rebuilt(state))
        shape = batch, self._spec.action_count
        return None if penalty is None else code.floats("the penalty", penalty, shape)

    def _call(self, method: str, *arguments: Any) -> tuple[UserCode, Any]:
        with self.code[method].blamed():
            return self.code[method], getattr(self._reward, method)(*arguments)

    def _check_spelling(self, method: str) -> None:
        """A misspelt method would never be called, and its default would do nothing in silence."""
        if self.overrides(method):
            return
        reward, code = self._reward, self.code[method]
        added = set(dir(type(reward))) - set(dir(IntrinsicReward))
        own = [n for n in added if n[0] != "_" and inspect.isroutine(getattr(type(reward), n))]
        for meant in (method, code.name):
            for name in difflib.get_close_matches(meant, own, n=1, cutoff=_MISSPELT):
                found = code._replace(name=name, function=getattr(reward, name))
                raise InputError(
                    f"{code.owner}: {found} is never called. Name it `{meant}` or, if it is a "
                    f"helper, `_{name}`."
                )


def _overrides(reward: IntrinsicReward, method: str) -> bool:
    return getattr(getattr(reward, method), "__func__", None) is not vars(IntrinsicReward)[method]


def _rebuilt(tree: Tree) -> Tree:
    """Returns the same arrays in new containers, which the plug-in is free to change in place."""
    return jax.tree.map(lambda leaf: leaf, tree)


def _by_environment(metric: jax.Array, batch: int) -> jax.Array:  # Any shape -> [B]
    if metric.shape[:1] == (batch,):
        return metric.reshape(batch, -1).mean(axis=1)
    return jnp.full(batch, metric.mean())
