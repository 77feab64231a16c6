#!/bin/bash
# One run, which saves before its time limit, requeues itself and resumes until it is finished.
# Activate the Python environment, then give `agent57 train`'s arguments, with a --run-dir:
#
#     sbatch launch/train.sbatch --run-dir runs/pong --env pong --steps 5e7
#
# Fit these to your cluster, here or on sbatch's command line:
#SBATCH --job-name=agent57
#SBATCH --time=24:00:00
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#
# Requeueing needs these:
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append

set -e
# Set-up, such as `module load cuda`, goes here.

exec python -m agent57_acme.sweep.job "$@"
