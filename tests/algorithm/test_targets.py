import functools
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import GOLDEN, eager_and_jit, end_episode, make_steps, quick_jit, random_steps

from agent57_acme.algorithm.loss import q_loss
from agent57_acme.algorithm.targets import td_targets
from agent57_acme.config import load_config
from agent57_acme.config.schema import LearnerConfig

GIVEN = {name: np.array(value) for name, value in GOLDEN["sequence"]["given"].items()}
EXPECTED = GOLDEN["sequence"]["expected"]
LENGTH = 12
every_return = pytest.mark.parametrize("returns", ["retrace", "soft_watkins", "q_lambda", "n_step"])


def h(x):
    return np.sign(x) * (np.sqrt(np.abs(x) + 1) - 1) + 1e-3 * np.asarray(x)


def golden_inputs():
    online, target = (
        jnp.stack([GIVEN[f"{network}_e"], GIVEN[f"{network}_i"]], axis=1)
        for network in ("online", "target")
    )
    steps = make_steps(
        LENGTH,
        extrinsic_reward=GIVEN["reward_e"],
        intrinsic_reward=GIVEN["reward_i"],
        **{key: GIVEN[key] for key in ("first", "last", "discount", "action", "behaviour_prob")},
    )
    return online, target, steps


@functools.cache
def compiled_targets(returns):
    return quick_jit(functools.partial(td_targets, config=LearnerConfig(returns=returns)))


def targets(returns, online, bootstrap, steps, beta=0.3, gamma=0.9):
    per_step = (np.full(len(online), x, np.float32) for x in (beta, gamma))
    return np.array(compiled_targets(returns)(online, bootstrap, steps, *per_step))


def random_inputs(seed, streams=2):
    online, bootstrap = np.random.default_rng(seed).normal(0, 2, (2, LENGTH, streams, 3))
    steps = random_steps(seed, (LENGTH,), actions=3)
    steps.action[::2] = online[::2, 0].argmax(axis=-1)  # Or nearly every trace would be cut.
    return online.astype(np.float32), bootstrap.astype(np.float32), steps


@eager_and_jit
@pytest.mark.parametrize("returns", ["retrace", "soft_watkins"])
def test_traced_targets_match_golden(run, returns):
    function = run(functools.partial(td_targets, config=LearnerConfig(returns=returns)))
    actual = function(*golden_inputs(), GIVEN["beta"], GIVEN["gamma"])
    expected = [EXPECTED[f"{returns}_e"], EXPECTED[f"{returns}_i"]]
    np.testing.assert_allclose(actual.T, expected, rtol=1e-5, atol=1e-5)


@eager_and_jit
def test_n_step_targets_match_golden(run):
    online, target, steps = golden_inputs()
    function = run(functools.partial(td_targets, config=LearnerConfig(returns="n_step", n_steps=3)))
    actual = function(online[:, :1], target[:, :1], steps, np.zeros(LENGTH), GIVEN["gamma"])
    np.testing.assert_allclose(actual[:, 0], EXPECTED["three_step_e"], rtol=1e-5, atol=1e-5)


def test_loss_and_priority_match_golden(monkeypatch):
    # The golden β and γ belong to no family of arms, so step t plays "arm" t.
    monkeypatch.setattr("agent57_acme.algorithm.policy.betas", lambda config: GIVEN["beta"])
    monkeypatch.setattr("agent57_acme.algorithm.policy.gammas", lambda config: GIVEN["gamma"])
    online, target, steps = golden_inputs()
    steps = steps._make(x[:, None] for x in steps._replace(arm=np.arange(LENGTH)))
    function = quick_jit(functools.partial(q_loss, config=load_config("agent57")))
    loss, output = function(online[:, None], target[:, None], steps, np.ones(1))
    np.testing.assert_allclose(loss, EXPECTED["retrace_loss"], rtol=1e-5)
    np.testing.assert_allclose(output.priority, [EXPECTED["retrace_priority"]], rtol=1e-5)


@pytest.fixture(scope="module")
def rlax():
    with pytest.MonkeyPatch.context() as patch:
        # rlax imports TensorFlow Probability, which refuses to load beside an old TensorFlow.
        patch.delitem(sys.modules, "tensorflow", raising=False)
        return pytest.importorskip("rlax")


@pytest.mark.parametrize("seed", range(3))
def test_retrace_matches_rlax(rlax, seed):
    online, q, steps = random_inputs(seed)
    steps.discount[5] = 0.5
    policy = 0.99 * np.eye(3)[(online[:, 0] + 0.3 * online[:, 1]).argmax(axis=-1)] + 0.01 / 3
    actual = targets("retrace", online, h(q).astype(np.float32), steps)
    for stream, reward in enumerate([steps.extrinsic_reward, steps.intrinsic_reward]):
        returns = rlax.retrace(  # The error of an estimate of 0 is the return itself.
            q_tm1=jnp.zeros((LENGTH - 1, 3)),
            q_t=q[1:, stream],
            a_tm1=steps.action[:-1],
            a_t=steps.action[1:],
            r_t=reward[1:],
            discount_t=0.9 * steps.discount[1:],
            pi_t=policy[1:],
            mu_t=steps.behaviour_prob[1:],
            lambda_=0.95,
        )
        np.testing.assert_allclose(actual[:, stream], h(returns), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_n_step_on_the_mixed_reward_matches_rlax(rlax, seed):
    online, q, steps = random_inputs(seed, streams=1)
    steps.discount[5] = 0.5
    value = q[np.arange(LENGTH), 0, online[:, 0].argmax(axis=-1)]
    reward = steps.extrinsic_reward + 0.3 * steps.intrinsic_reward
    returns = rlax.n_step_bootstrapped_returns(reward[1:], 0.9 * steps.discount[1:], value[1:], 5)
    actual = targets("n_step", online, h(q).astype(np.float32), steps)
    np.testing.assert_allclose(actual[:, 0], h(returns), atol=1e-5)


@every_return
@pytest.mark.parametrize("ending", ["termination", "truncation", "reset"])
def test_nothing_after_an_episode_changes_its_targets(returns, ending):
    online, bootstrap, steps = random_inputs(0)
    other_online, other_bootstrap, other_steps = random_inputs(1)
    for each in (steps, other_steps):
        end_episode(each, 5, discount=float(ending != "termination"))
        each.last[5] = ending != "reset"
    before = targets(returns, online, bootstrap, steps)
    others = [other_online, other_bootstrap, *other_steps]
    for array, other in zip([online, bootstrap, *steps], others, strict=True):
        array[6:] = other[6:]
    after = targets(returns, online, bootstrap, steps)
    np.testing.assert_array_equal(after[:5], before[:5])
    assert not after[5].any()
    assert (after[6:] != before[6:]).all()


@every_return
def test_a_terminal_reward_reaches_back_through_its_episode(returns):
    q = np.zeros((LENGTH, 2, 3), np.float32)  # Action 0 is greedy, and always taken.
    steps = make_steps(LENGTH, behaviour_prob=0.5, extrinsic_reward=8.0 * (np.arange(LENGTH) == 3))
    end_episode(steps, 3)
    decay = 0.9 * (1 if returns == "n_step" else 0.95)
    expected = np.zeros((LENGTH - 1, 2))
    expected[:3, 0] = h([8 * decay**2, 8 * decay, 8])
    np.testing.assert_allclose(targets(returns, q, q, steps), expected, rtol=1e-5)


@every_return
@pytest.mark.parametrize(
    ("last", "discount", "expected"),
    [(True, 0, 1), (True, 1, 1 + 0.9 * 10), (False, 1, 1 + 0.9 * 10)],
    ids=["termination", "truncation", "reset"],
)
def test_only_termination_drops_the_bootstrap(returns, last, discount, expected):
    q = np.full((LENGTH, 2, 3), h(10), np.float32)
    steps = make_steps(LENGTH, extrinsic_reward=1)
    end_episode(steps, 3, discount=discount)
    steps.last[3] = last
    np.testing.assert_allclose(targets(returns, q, q, steps)[2, 0], h(expected), rtol=1e-5)


@pytest.mark.parametrize("best", [1.0, -1.0])
@pytest.mark.parametrize(("gap", "kept"), [(0.009, True), (0.011, False)])
def test_soft_watkins_keeps_actions_within_a_hundredth_of_the_best(best, gap, kept):
    online = np.zeros((LENGTH, 2, 3), np.float32)
    online[:, 0] = best, best - gap, -5
    steps = make_steps(LENGTH, action=1, extrinsic_reward=np.arange(LENGTH) == 2)
    actual = targets("soft_watkins", online, np.zeros_like(online), steps)
    np.testing.assert_allclose(actual[0, 0], h(0.9 * 0.95 * kept), rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_q_lambda_matches_rlax(rlax, seed):
    online, q, steps = random_inputs(seed, streams=1)
    policy = 0.99 * np.eye(3)[online[:, 0].argmax(axis=-1)] + 0.01 / 3
    reward = steps.extrinsic_reward + 0.3 * steps.intrinsic_reward
    value = (policy * q[:, 0]).sum(axis=-1)
    expected = rlax.lambda_returns(reward[1:], 0.9 * steps.discount[1:], value[1:], lambda_=0.95)
    actual = targets("q_lambda", online, h(q).astype(np.float32), steps)
    np.testing.assert_allclose(actual[:, 0], h(expected), rtol=1e-4, atol=1e-4)


def test_the_action_gap_adds_a_share_of_the_shortfall_from_the_greedy_action():
    online = np.array([[[0, 1]], [[0, 1]], [[0, 0]]], np.float32)  # Action 1 is greedy.
    bootstrap = np.array([[[2, 8]], [[2, 8]], [[0, 0]]], np.float32)
    steps = make_steps(3, action=[0, 1, 0])
    config = LearnerConfig(returns="q_lambda", action_gap=0.5)
    actual = td_targets(online, bootstrap, steps, np.zeros(3), np.zeros(3), config=config)
    np.testing.assert_allclose(actual[:, 0], [0.5 * (2 - 8), 0])
