"""Sends a run's metrics to Weights & Biases: python log_to_wandb.py RUN_DIR [STEPS]

It needs the `wandb` extra and `wandb login`, or else WANDB_MODE=offline.
"""

import sys

import agent57_acme as a57

steps = float(sys.argv[2]) if len(sys.argv) > 2 else 100_000
project = {"run.wandb_project": "agent57"}
a57.train("gym:CartPole-v1", run_dir=sys.argv[1], steps=steps, overrides=project)
