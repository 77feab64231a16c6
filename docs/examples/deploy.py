"""Plays a trained policy without Acme, Reverb or TensorFlow: python deploy.py RUN_DIR"""

import sys

import agent57_acme as a57

policy = a57.load_policy(sys.argv[1])
# For a run of your own: this imports the environment's module, if its name gives one.
environment = a57.make_environment(policy.config.env.name, policy.config)

timestep, total = environment.reset(), 0.0
policy.observe_first(timestep)
while not timestep.last():
    action = policy.select_action(timestep.observation)
    timestep = environment.step(action)
    policy.observe(action, timestep)  # The network sees the last reward.
    total += timestep.reward
print(f"Return {total:g}")
