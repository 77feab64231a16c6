"""Plays one episode with the policy of the run named on the command line."""

import json
import sys

import agent57_acme as a57
from agent57_acme.environments.random_coin import RandomCoin

policy, environment, actions = a57.load_policy(sys.argv[1]), RandomCoin(seed=0), []
timestep = environment.reset()
policy.observe_first(timestep)
while not timestep.last():
    action = policy.select_action(timestep.observation)
    timestep = environment.step(action)
    policy.observe(action, timestep)
    actions.append(int(action))
print(json.dumps(actions))
