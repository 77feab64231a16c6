"""Core shares, array limits and the decision to requeue."""

import os
import signal
from pathlib import Path

import pytest

from agent57_acme.errors import InputError
from agent57_acme.sweep import job
from agent57_acme.sweep.local import share_cores
from agent57_acme.sweep.slurm import array_limits


def test_slots_divide_the_cores_and_share_only_when_they_must():
    assert share_cores([2, 3, 6, 7, 9], 2) == [[2, 3], [6, 7, 9]]
    assert share_cores([4, 5], 4) == [[4], [4], [5], [5]]


def test_both_of_slurms_limits_on_arrays_are_read():
    shown = "MaxArraySize    = 5001\nSchedulerParameters = bf_continue,max_array_tasks=200\n"
    assert array_limits(shown) == [5001, 200]
    with pytest.raises(InputError, match="no job arrays"):
        array_limits("MaxArraySize = 0")


def test_the_single_job_asks_for_what_requeueing_needs():
    script = (Path(__file__).parents[2] / "launch/train.sbatch").read_text().splitlines()
    assert {f"#SBATCH {option}" for option in job.SBATCH_OPTIONS} <= set(script)


@pytest.mark.parametrize(
    ("signals", "train_status", "progress", "expected"),
    [
        ([signal.SIGUSR1], 143, 10, (0, [["scontrol", "requeue", "7_2"]])),
        ([signal.SIGUSR1], 143, 0, (1, [])),
        ([signal.SIGUSR1], 0, 10, (0, [])),
        ([signal.SIGUSR1], 1, 10, (1, [])),
        ([signal.SIGUSR1, signal.SIGTERM], 143, 10, (143, [])),
        ([], 137, 10, (137, [])),
    ],
    ids=["warned", "no progress", "finished", "failed", "cancelled", "out of memory"],
)
def test_only_a_warned_job_that_made_progress_requeues(
    monkeypatch, signals, train_status, progress, expected
):
    class Training:
        def __init__(self, *arguments):
            self.steps = iter([100, *[100 + progress] * 2]).__next__

        def poll(self):
            for number in signals:
                signal.raise_signal(number)
            return train_status

    commands = []
    monkeypatch.setattr(job, "Training", Training)
    monkeypatch.setattr(job.subprocess, "call", lambda command: commands.append(command) or 0)
    monkeypatch.setattr(job.sys, "argv", ["job", "--run-dir", "run"])
    for name, value in {"JOB_ID": "7", "ARRAY_JOB_ID": "7", "ARRAY_TASK_ID": "2"}.items():
        monkeypatch.setitem(os.environ, f"SLURM_{name}", value)
    assert (job.main(), commands) == expected
