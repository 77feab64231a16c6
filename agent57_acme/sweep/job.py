"""Runs `agent57 train` in a SLURM job, which it requeues when warned of the time limit.

A job script ends with `exec python -m agent57_acme.sweep.job --run-dir DIR TRAIN_ARGUMENTS`.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from agent57_acme.sweep.process import POLL_SECONDS, Training
from agent57_acme.system.signals import noting_signals
from agent57_acme.system.terminal import say

# What sbatch must be told. launch/train.sbatch says the same.
SBATCH_OPTIONS = ["--requeue", "--signal=B:USR1@120", "--open-mode=append"]
_ENDED_BY_STOP = {128 + signal.SIGTERM, 128 + signal.SIGKILL}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--run-dir", type=Path, required=True)
    parser.add_argument("--label", type=json.loads, help="the content of variant.json")
    parser.add_argument("--log", type=argparse.FileType("ab"), help="takes train's output")
    own, train_arguments = parser.parse_known_args()

    with noting_signals(signal.SIGUSR1) as signals:
        training = Training(own.run_dir, train_arguments, own.label, own.log)
        steps_before = training.steps()
        while (status := training.poll()) is None:
            if signals:
                training.stop()
            time.sleep(POLL_SECONDS)
        # With SIGTERM, SLURM is cancelling or pre-empting the job, and decides what follows.
        if set(signals) != {signal.SIGUSR1} or status not in _ENDED_BY_STOP:
            return status
        if training.steps() <= steps_before:
            say("The job made no progress within its time limit, so it ends. Raise --time.")
            return 1
        say(f"The time limit is near: requeueing at {training.steps():,} steps.")
        return subprocess.call(["scontrol", "requeue", _task_id()])


def _task_id() -> str:
    """The plain job id of an array's last task would name the whole array."""
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]


if __name__ == "__main__":
    sys.exit(main())
