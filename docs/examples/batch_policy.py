"""Plays a CartPole run in 16 environments at once: python batch_policy.py RUN_DIR"""

import sys

import gymnasium
import numpy as np

import agent57_acme as a57

policy = a57.load_policy(sys.argv[1], arm=0)
environments = gymnasium.make_vec("CartPole-v1", 16, vectorization_mode="sync")

observations, _ = environments.reset(seed=0)
rewards, first, ended = np.zeros(16), np.ones(16, bool), np.zeros(16, bool)
for _ in range(200):
    actions = policy.select_actions(observations, rewards, first)
    observations, rewards, terminated, truncated, _ = environments.step(actions)
    first, ended = ended, terminated | truncated  # Gymnasium resets on the step after the last.
print("Q values in environment 0:", policy.q_values()[0])
