"""What a run's saved state does with fixed inputs.

`python fingerprint.py RUN` prints it as JSON. In version 0.3.0, `Networks` is in
`algorithm.networks`, and the steps' types are in `algorithm.steps`.
"""

import json
import sys

import dm_env
import jax
import numpy as np

import agent57_acme as a57
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import update
from agent57_acme.environments.steps import STEP_WIDTH, Sequences, columns
from agent57_acme.runs.directory import RunDirectory


def noise(rng, blank):
    return jax.tree.map(lambda x: rng.uniform(0, 9, x.shape).astype(x.dtype), blank)


def play(run, spec, rng):
    policy, actions = a57.load_policy(run), []
    observation = noise(rng, spec.blank_observation())
    policy.observe_first(dm_env.restart(observation))
    for _ in range(40):
        actions.append(int(policy.select_action(observation)))
        observation = noise(rng, spec.blank_observation())
        policy.observe(actions[-1], dm_env.transition(rng.normal(), observation))
    return actions


def learn(networks, state, rng):
    """The second update shows what the first did to the weights."""
    replay, size = networks.config.replay, 4
    length = replay.sequence_blocks * replay.block_length
    packed = np.zeros((size, length, STEP_WIDTH), np.float32)
    steps = columns(packed)
    steps.discount[:] = steps.behaviour_prob[:] = 1
    steps.extrinsic_reward[:], steps.intrinsic_reward[:] = rng.random((2, size, length))
    steps.action[:] = rng.integers(networks.spec.action_count, size=(size, length))
    steps.arm[:] = np.arange(size)[:, None]
    observation = noise(rng, networks.spec.blank_observation(size, length))
    batch = Sequences(observation, packed, np.zeros(networks.q.state_shape(size), np.float32))
    step = jax.jit(update, static_argnums=0)
    for _ in range(2):
        state, priorities, metrics = step(networks, state, batch, np.full(size, 0.1, np.float32))
    return {"priorities": priorities.tolist(), **{k: float(v) for k, v in metrics.items()}}


def fingerprint(run):
    directory, rng = RunDirectory(run), np.random.default_rng(0)
    networks = Networks(directory.load_spec(), directory.load_config())
    state = directory.checkpoints.load_learner(networks)
    return {"actions": play(run, networks.spec, rng), **learn(networks, state, rng)}


if __name__ == "__main__":
    print(json.dumps(fingerprint(sys.argv[1])))
