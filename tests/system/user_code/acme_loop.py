"""Trains under Acme's `EnvironmentLoop`. Acme is imported first, as a user's script would."""

import json
import sys

import acme
import jax
import numpy as np
from acme.jax.layouts.local_layout import LocalLayout
from acme.utils import loggers

import agent57_acme as a57
from agent57_acme.environments.random_coin import RandomCoin

config, environment = a57.load_config("debug"), RandomCoin(seed=0)
spec = acme.make_environment_spec(environment)


def train(agent):
    """Returns the largest change in any weight of the Q networks."""
    (before,) = agent.get_variables(["weights"])
    acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger()).run(num_steps=600)
    (after,) = agent.get_variables(["weights"])
    changes = jax.tree.map(lambda a, b: float(np.abs(a - b).max()), before.q, after.q)
    return max(jax.tree.leaves(changes))


if sys.argv[1] == "agent":
    with a57.Agent57(spec, config, seed=0) as agent:
        change, state = train(agent), agent.save()
        loop = acme.EnvironmentLoop(
            environment, agent.evaluation_actor(), logger=loggers.NoOpLogger()
        )
        loop.run_episode()
        assert agent.save().updates == state.updates
else:
    networks = a57.make_networks(spec, config)
    agent = LocalLayout(
        seed=0,
        environment_spec=spec,
        builder=a57.Agent57Builder(config),
        networks=networks,
        policy_network=networks,
        min_replay_size=config.replay.min_sequences * config.replay.block_length,
        samples_per_insert=config.replay.samples_per_insert / config.replay.block_length,
        batch_size=config.learner.batch_size,
        checkpoint=False,
    )
    change, state = train(agent), agent._learner.save()
print(json.dumps({"updates": int(state.updates), "largest_change": change}))
