"""Trains with no settings, as a notebook would: python train_in_python.py RUN_DIR [STEPS]"""

import sys

import gymnasium

import agent57_acme as a57


def make_environment(seed):
    return gymnasium.make("CartPole-v1", max_episode_steps=200)


def is_solved(row):
    """Gets every row of metrics. Returning True stops the run."""
    return row["stream"] == "evaluation" and row["mean"] >= 195


steps = float(sys.argv[2]) if len(sys.argv) > 2 else 200_000
run = a57.train(make_environment, run_dir=sys.argv[1], steps=steps, callback=is_solved)
print(f"Return {run.summary['eval_return']:g} after {run.summary['env_steps']} steps")
