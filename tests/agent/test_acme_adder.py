"""What reaches replay from an Acme actor is what its adder was given."""

import dm_env
import jax
import numpy as np
import pytest
from helpers import BlockList, Play, assert_trees_close, debug_networks, random_weights

import agent57_acme as a57
from agent57_acme.agent.behaviour import ActorIndex
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.environments.steps import columns

acme = pytest.importorskip("acme")

from agent57_acme.acme_api.acting import StepAdder, TrainingActor  # noqa: E402


class FixedWeights(acme.VariableSource):
    def get_variables(self, names):
        return [random_weights(debug_networks())]


def make_actor(adder):
    networks = debug_networks()
    builder = a57.Agent57Builder(networks.config)
    return builder.make_actor(jax.random.PRNGKey(0), networks, adder, FixedWeights())


def play(actor, blocks, environment):
    loop = acme.EnvironmentLoop(environment, actor, logger=acme.utils.loggers.NoOpLogger())
    while len(blocks) < 6:
        loop.run_episode()


class Rewriting(StepAdder):
    """Says that every step paid 7, showed only ones and followed action 2."""

    def add_first(self, timestep):
        super().add_first(timestep._replace(observation=np.ones(4, np.float32)))

    def add(self, action, next_timestep, extras):
        rewritten = next_timestep._replace(reward=7.0, observation=np.ones(4, np.float32))
        super().add(2, rewritten, extras)


def test_a_wrapper_changes_what_is_stored():
    blocks = BlockList()
    play(make_actor(Rewriting(blocks)), blocks, RandomCoin(0, side=3, max_steps=5))
    observations, packed = blocks.stream()
    steps = columns(packed)
    assert (observations == 1).all()
    np.testing.assert_array_equal(steps.extrinsic_reward, np.where(steps.first, 0, 7))
    np.testing.assert_array_equal(steps.previous_action, np.where(steps.first, -1, 2))
    assert (steps.action[steps.last == 0] == 2).all()


def test_the_adder_stores_the_same_blocks_as_a_batched_actor():
    networks, blocks, rng = debug_networks(), BlockList(), np.random.default_rng(0)
    expected = Play(networks, size=1).run_until(blocks=6).blocks
    builder = a57.Builder(networks.config)
    behaviour = builder.make_behaviour(1, ActorIndex(0, 1), rng)
    batched = builder.make_batched_actor(
        networks, 1, lambda: random_weights(networks), behaviour, rng, trains=True
    )
    play(TrainingActor(batched, StepAdder(blocks)), blocks, RandomCoin(0, side=3, max_steps=5))
    assert_trees_close(blocks[:6], expected[:6])


@pytest.mark.parametrize("caller", ["obeys", "overrides", "never asks"])
def test_the_actions_that_were_taken_are_stored(caller):
    blocks = BlockList()
    actor = make_actor(StepAdder(blocks))
    environment, timestep = RandomCoin(0, side=3, max_steps=5), dm_env.termination(0, None)
    log = []
    while len(blocks) < 6:
        if timestep.last():
            timestep = environment.reset()
            actor.observe_first(timestep)
        action = (
            len(log) % 4 if caller == "never asks" else actor.select_action(timestep.observation)
        )
        action = (action + (caller == "overrides")) % 4
        log.append((timestep.observation, timestep.first(), action))
        timestep = environment.step(action)
        actor.observe(action, timestep)
        if timestep.last():
            log.append((timestep.observation, False, -1))

    observations, first, actions = (np.array(x[:24]) for x in zip(*log, strict=True))
    recorded, packed = (x[0] for x in blocks.stream())
    steps, acted = columns(packed), actions >= 0
    np.testing.assert_array_equal(recorded, observations)
    np.testing.assert_array_equal([steps.first, steps.last], [first, ~acted])
    np.testing.assert_array_equal(steps.action[acted], actions[acted])
    np.testing.assert_array_equal(steps.previous_action[1:], actions[:-1])
    if caller != "never asks":
        assert ((steps.behaviour_prob[acted] == 1) == (caller == "overrides")).all()
