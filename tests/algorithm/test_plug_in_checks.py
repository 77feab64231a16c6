"""Mistaken plug-ins are named, with their method and line, and cannot touch other metrics."""

import inspect
import json
import re
from pathlib import Path

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import (
    Play,
    assert_trees_close,
    debug_config,
    debug_networks,
    quick_jit,
    random_sequences,
)

import agent57_acme as a57
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import initial_learner_state, update
from agent57_acme.algorithm.not_finite import check_learning
from agent57_acme.environments.steps import columns
from agent57_acme.networks.plug_in import OWN_METRICS

pytestmark = pytest.mark.slow

KEY = jax.random.PRNGKey(0)
CURRENT = {}


def reward_plug_in(spec, config):
    return type("Bonus", (a57.IntrinsicReward,), CURRENT["methods"])()


def torso_plug_in(spec, config):
    return CURRENT["torso"]


def networks_with(torso=None, settings=None, **methods):
    CURRENT.update(methods=methods, torso=torso)
    named = {"intrinsic.reward": f"{__name__}:reward_plug_in"} if methods else {}
    named |= {"network.torso": f"{__name__}:torso_plug_in"} if torso else {}
    return Networks(debug_networks().spec, debug_config("agent57", named | (settings or {})))


def place(function):
    return f"{__file__}:{inspect.getsourcelines(function)[1]}"


def paying(reward):
    return lambda self, params, statistics, state, seen, first: (reward(first), state, {})


def logging(metrics):
    return lambda self, params, statistics, state, seen, first: (1.0 * first, state, metrics)


def flat(observation):
    return hk.Linear(3)(hk.Flatten()(observation.astype(jnp.float32)))


def forever(x):
    return jax.lax.while_loop(lambda x: x.sum() < 1, lambda x: 2 * x, x)


WITH_STATE = {
    "init": lambda self, key: ({"w": jnp.ones(())}, {"n": jnp.zeros((), int)}),
    "initial_state": lambda self, batch, carried: {"t": jnp.zeros(batch, int)},
}
MISTAKES = [
    ("init", lambda self, key: {}, "a dict of 0 where 2 values belong"),
    ("init", lambda self, key: ({"w": jnp.zeros(2, int)}, {}), "int32[2] as params['w']"),
    ("init", lambda self, key: ({}, {"name": "mine"}), "'mine' as statistics['name']"),
    ("init", lambda self, key: ({}, jax.random.key(0)), "as statistics"),
    ("initial_state", lambda self, batch: {}, "TypeError"),
    ("initial_state", lambda self, batch, carried: [set()], "set() as state[0]"),
    ("carry", lambda self, state: None, "returned None"),
    ("carry", lambda self, state: {"t": state["t"]}, "int32[1] under 't'"),
    ("reward", paying(lambda first: first[:, None]), "bool[4, 1] as the reward"),
    ("reward", paying(lambda first: first.mean()), "which needs shape [4]"),
    ("reward", paying(lambda first: first.squeeze()), "which needs shape [1]"),
    ("reward", paying(lambda first: 1j * first), "complex64[4]"),
    ("reward", paying(lambda first: None), "None as the reward"),
    ("reward", paying(lambda first: np.asarray(first)), "use jax.numpy"),
    ("reward", lambda self, p, s, state, seen, first: first, "where 3 values belong"),
    ("reward", lambda self, p, s, state, seen, first: (first, {}, {}), "but was given"),
    ("reward", logging(None), "None as metrics"),
    ("reward", logging({"mood": "good"}), "'good' as the metric 'mood'"),
    ("step", lambda self, p, s, state, a: (a.first, {"t": state["t"] + 0.5}, {}), "to float32[4]"),
    ("step", lambda self, p, s, state, a: (a.first, {"t": state["t"][1:]}, {}), "to int32[3]"),
    ("step", lambda self, p, s, state, a: a.acton, "AttributeError"),
    ("action_penalty", lambda self, state: state["t"], "which needs shape [4, 4]"),
    ("renew", lambda self, p, s, state: None, "but was given"),
    ("revise", lambda self, p, s, seen, stored: stored[:, None], "float32[4, 1]"),
    ("revise_sequences", lambda self, p, s, seen, steps: steps.first[0], "as the reward"),
    ("loss", lambda self, p, s, batch: p["w"], "where 2 values belong"),
    ("loss", lambda self, p, s, batch: (p["w"], s, {}), "a tuple of 3"),
    ("loss", lambda self, p, s, batch: (batch.valid, (s, {})), "which needs a scalar"),
    ("loss", lambda self, p, s, batch: (0.0, (s | {"m": 0}, {})), "but was given"),
    ("loss", lambda self, p, s, batch: (0.0, ({"n": 0.5}, {})), "changed statistics['n']"),
    ("sequence_loss", lambda self, p, s, batch: (forever(p["w"]), (s, {})), "Reverse-mode"),
    ("rewrad", paying(lambda first: first), "Name it `reward`"),
    ("sequence_los", lambda self, p, s, batch: None, "Name it `sequence_loss`"),
]


@pytest.mark.parametrize(("method", "function", "phrase"), MISTAKES)
def test_a_mistaken_method_is_refused_at_once_by_name_and_line(method, function, phrase):
    with pytest.raises(a57.InputError) as refusal:
        networks_with(
            settings={"intrinsic.recompute_lifelong": True}, **WITH_STATE | {method: function}
        )
    message = str(refusal.value)
    named = f"intrinsic.reward '{__name__}:reward_plug_in': `{method}` ({place(function)})"
    assert message.startswith(named)
    assert phrase in message
    assert "It must return" in message or "never called" in message
    assert "\n" not in message


def test_an_exception_is_traced_to_the_last_line_of_the_users_own():
    def helper(first):
        return first @ jnp.zeros((7, 7))

    with pytest.raises(a57.InputError) as refusal:
        networks_with(reward=paying(helper))
    assert f"TypeError at {__file__}:{helper.__code__.co_firstlineno + 1}: " in str(refusal.value)


def test_a_module_that_fails_to_import_is_named_with_its_line(tmp_path, monkeypatch):
    (tmp_path / "broken_bonus.py").write_text("\njnp.zeros(1)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(a57.InputError, match=r"NameError at .*broken_bonus\.py:2"):
        debug_networks("agent57", {"intrinsic.reward": "broken_bonus:Bonus"})


@pytest.mark.parametrize(
    ("name", "options", "phrase"),
    [
        ("e3d", {}, "Unknown intrinsic.reward"),
        ("novel", {}, "nearest valid name is 'noveld'"),
        ("e3b", {"rigde": 1}, "unexpected keyword argument 'rigde'"),
        ("e3b", {"ridge": 0}, "ridge must be above 0"),
        ("icm", {"beta": 2}, "beta must be from 0 to 1"),
        ("noveld", {"capacity": 0}, "capacity must be at least 1"),
        ("ngu", {"ridge": 1}, "takes no intrinsic.options"),
        ("builtins:slice", {}, "It must return an IntrinsicReward"),
    ],
)
def test_a_wrong_name_or_option_is_refused(name, options, phrase):
    with pytest.raises(a57.InputError, match=re.escape(phrase)):
        debug_networks("agent57", {"intrinsic.reward": name, "intrinsic.options": options})


@pytest.mark.parametrize(
    ("torso", "phrase"),
    [
        (lambda x: flat(x).sum(), "float32[] as the features"),
        (lambda x: flat(x)[:1], "float32[1, 3] as the features of N = 2"),
        (lambda x: flat(x) @ flat(x).T, "1 features for N = 1, but 2 for 2"),
        (lambda x: {"features": flat(x)}, "a dict of 1 as the features"),
        (lambda x: (flat(x), [1.0]), "a list of 1 as metrics"),
        (lambda x: (flat(x), {"mood": None}), "None as the metric 'mood'"),
        (lambda x: flat(x).rehsape(-1), f"AttributeError at {__file__}:"),
        (lambda x: hk.dropout(hk.next_rng_key(), 0.5, flat(x)), "PRNGKey"),
        (lambda x: hk.BatchNorm(True, True, 0.9)(flat(x), True), "state"),
        (lambda x: forever(flat(x)), "Reverse-mode"),
    ],
)
def test_a_mistaken_torso_is_refused_at_once_by_name_and_line(torso, phrase):
    with pytest.raises(a57.InputError) as refusal:
        networks_with(torso)
    named = f"network.torso '{__name__}:torso_plug_in': `torso_plug_in` ({place(torso_plug_in)})"
    assert str(refusal.value).startswith(named)
    assert phrase in str(refusal.value)


def first_state(networks):
    return quick_jit(initial_learner_state, static_argnums=0)(networks, KEY)


def learner_metrics(networks, state, updates=1):
    step = quick_jit(update, static_argnums=0)
    for _ in range(updates):
        state, _, metrics = step(networks, state, random_sequences(networks, 0), np.ones(4))
    return state, {name: float(value) for name, value in metrics.items()}


def test_no_metric_of_a_plug_in_overwrites_or_shifts_another():
    def reward(self, params, statistics, state, observation, first):
        metrics = {"a_wide": jnp.full((len(first), 2), jnp.array([98, 100])), "a_scalar": 3}
        metrics |= {"extrinsic_reward": 55, "step/extrinsic_reward": 56, "shared": 1, "both": 2}
        return jnp.full(first.shape, 7), state, metrics | {"env_steps": 4, "info/rooms": 5}

    def loss(self, params, statistics, transitions):
        return 0.25, (statistics, {"loss": 555, "both": 6, "wide": jnp.arange(3)})

    def torso(observation):
        return flat(observation), {"loss": 666, "shared": 8, "action_loss": 9}

    networks = networks_with(torso, reward=reward, loss=loss)
    state = first_state(networks)
    play = Play(networks, weight_source=lambda: state.weights).run(3)
    steps = play.timesteps
    assert play.actor.take_report().metrics == pytest.approx(
        {"intrinsic_reward": 7 * np.mean(~steps.first()), "extrinsic_reward": steps.reward.mean()}
        | {"a_wide": 99, "a_scalar": 3, "both": 2, "step/shared": 1, "step/info/rooms": 5}
        | {"step/extrinsic_reward": 55, "step/step/extrinsic_reward": 56, "step/env_steps": 4}
    )
    _, metrics = learner_metrics(networks, state)
    theirs = {name: value for name, value in metrics.items() if not OWN_METRICS.fullmatch(name)}
    assert theirs == {"loss/loss": 555, "loss/both": 6, "wide": 1, "shared": 8} | {
        "torso/loss": 666,
        "torso/action_loss": 9,
    }
    assert metrics["plug_in_loss"] == 0.25
    assert metrics["loss"] not in (555, 666)


def test_every_documented_metric_is_reserved():
    page = (Path(__file__).parents[2] / "docs/run-directory.md").read_text()
    section = page.partition("## Training metrics")[2].partition("\n## ")[0]
    keys = re.findall(r"`(.+?)`", " ".join(re.findall(r"^\| (`.+?) \|", section, re.MULTILINE)))
    log = Path(__file__).parents[1] / "data/runs/format_2_local_mp/metrics/training.jsonl"
    keys += [key for line in log.read_text().splitlines() for key in json.loads(line)]
    keys = [key.replace("NETWORK", "joint") for key in keys]
    assert len(keys) > 20
    named = networks_with(lambda x: (flat(x), dict.fromkeys(keys, 0))).torso_metrics
    assert set(named) == {f"torso/{key}" for key in keys}


def test_a_plug_in_may_change_its_state_in_place_and_share_arrays_in_it():
    zeros = jnp.zeros(4)

    def initial_state(self, batch, carried):
        return dict.fromkeys("ab", zeros if batch == 4 else jnp.zeros(batch))

    def step(self, params, statistics, state, arrival):
        state["a"] += 1
        state["b"] = arrival.previous_action  # An integer may be kept as a float.
        return state["a"], state, {"random": jax.random.uniform(arrival.key)}

    networks = networks_with(initial_state=initial_state, step=step)
    weights = first_state(networks).weights
    play = Play(networks, weight_source=lambda: weights).run(1)
    randoms = [play.run(1).actor.take_report().metrics["random"] for _ in range(3)]
    step = play.actor.latest_step()
    np.testing.assert_array_equal(step.intrinsic_reward, 4 * (1 - step.first))
    assert randoms[1] != randoms[2]
    assert zeros.sum() == 0


def scale_settings(config):
    return config.learner.normalise_rewards, config.intrinsic.scale


@pytest.mark.parametrize("reward", ["e3b", "mine:Bonus"])
def test_a_plug_ins_scale_is_found_under_every_preset_unless_it_was_chosen(reward, tmp_path):
    named = {"intrinsic.reward": reward}
    for presets in ("", "small", "ngu,laptop", "rnd,debug"):
        assert scale_settings(a57.load_config(presets, named)) == (True, 1)
        assert not a57.load_config(presets).learner.normalise_rewards
    fast, small = a57.load_config("fast,small"), a57.load_config("small")
    assert scale_settings(a57.load_config("fast,small", named)) == (True, fast.intrinsic.scale)

    (tmp_path / "mine.toml").write_text("intrinsic.scale = 5")
    assert scale_settings(a57.load_config(f"small,{tmp_path}/mine.toml", named)) == (False, 5)
    declined = a57.load_config("small", named | {"learner.normalise_rewards": False})
    assert scale_settings(declined) == scale_settings(small)
    saved_by_0_3 = small.flat() | named
    del saved_by_0_3["learner.normalise_rewards"]
    assert scale_settings(a57.load_config("", saved_by_0_3)) == scale_settings(small)


def test_a_bonus_in_other_units_gives_the_same_errors_and_gradients():
    networks = networks_with(reward=paying(lambda first: first))
    state, sequences = first_state(networks), random_sequences(networks, 0)
    step = quick_jit(update, static_argnums=0)

    def trained(unit):
        packed = sequences.packed_steps.copy()
        columns(packed).intrinsic_reward[:] *= unit
        return step(networks, state, sequences._replace(packed_steps=packed), np.ones(4))

    (_, priorities, metrics), *others = map(trained, (1, 1e3, 1e-3))
    for _, other_priorities, other_metrics in others:
        assert_trees_close((other_priorities, other_metrics), (priorities, metrics))


@pytest.mark.parametrize(
    ("method", "function"),
    [
        ("reward", paying(lambda first: jnp.log(first - 0.5))),
        ("action_penalty", lambda self, state: jnp.full((len(state["t"]), 4), jnp.inf)),
        ("revise", lambda self, p, s, seen, stored: stored / 0),
    ],
)
def test_an_actor_names_the_method_whose_result_is_not_finite(method, function):
    settings = {"intrinsic.recompute_lifelong": True}
    networks = networks_with(settings=settings, **WITH_STATE | {method: function})
    weights = first_state(networks).weights
    with pytest.raises(FloatingPointError, match=re.escape(f"`{method}` ({place(function)})")):
        Play(networks, weight_source=lambda: weights).run(2)


def test_a_torso_whose_features_are_not_finite_is_named():
    networks = networks_with(lambda x: jnp.log(-jnp.abs(flat(x)) - 1))
    weights = first_state(networks).weights
    with pytest.raises(FloatingPointError, match=re.escape(place(torso_plug_in))):
        Play(networks, weight_source=lambda: weights).run(1)


def test_a_loss_whose_gradient_is_not_finite_is_named_by_the_learner_and_by_actors():
    def loss(self, params, statistics, transitions):
        return jnp.sqrt(params["w"] - 1), (statistics, {})  # It is 0, with an infinite slope.

    def reward(self, params, statistics, state, observation, first):
        return params["w"] + first, state, {}

    networks = networks_with(**WITH_STATE, loss=loss, reward=reward)
    state, metrics = learner_metrics(networks, first_state(networks), updates=2)
    named = re.escape(f"`loss` ({place(loss)}) gave a loss, a gradient")
    with pytest.raises(FloatingPointError, match=named):
        check_learning(networks, metrics, 2)
    with pytest.raises(FloatingPointError, match=named):
        Play(networks, weight_source=lambda: state.weights).run(2)
    with pytest.raises(
        FloatingPointError, match=r"mine is nan at update 2\. That is a metric of `lo"
    ):
        check_learning(networks, {"loss": 1.0, "mine": np.nan}, 2)
