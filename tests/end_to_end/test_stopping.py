"""Signals, time limits and the lock on a run directory."""

import os
import signal

import pytest
from driving import COIN, ENDLESS, contents, each_launch


@pytest.fixture(autouse=True)
def not_under_nohup():
    """Commands would inherit an ignored SIGHUP, but they do not inherit a handler."""
    previous = signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, previous)


def press_ctrl_c(command):
    os.killpg(command.process.pid, signal.SIGINT)


def terminate(command):
    command.process.terminate()


def terminate_every_process(command):
    for pid in command.living():
        os.kill(pid, signal.SIGTERM)


def hang_up(command):
    os.killpg(command.process.pid, signal.SIGHUP)


@each_launch
@pytest.mark.parametrize(
    ("stop", "status"),
    [(press_ctrl_c, 130), (terminate, 143), (terminate_every_process, 143), (hang_up, 129)],
)
def test_a_signal_saves_the_run(shell, launch, stop, status):
    run = shell.run
    command = shell.train(*COIN, *ENDLESS, "--launch", launch).wait_for_update(run)
    stop(command)
    command.expect_exit(status)
    assert not command.living()
    assert command.stderr == ""
    assert (run.summary["status"], run.summary["eval_return"]) == ("interrupted", None)
    for count in ("env_steps", "learner_updates"):
        assert run.saved_progress[count] == run.summary[count] > 0


@each_launch
def test_a_time_limit_short_of_the_steps_is_an_interruption_with_status_0(shell, launch):
    command = shell.train(*COIN, *ENDLESS, "--minutes", 0.03, "--launch", launch).expect_exit(0)
    summary = shell.run.summary
    assert (summary["status"], summary["stopped_by"]) == ("interrupted", "minutes")
    assert summary["eval_return"] is not None
    assert shell.run.weights
    assert not command.living()


@each_launch
def test_a_directory_in_use_is_refused(shell, launch):
    first = shell.train(*COIN, *ENDLESS, "--launch", launch).wait_for_update(shell.run)
    for pid in first.living():  # So that any write is the second run's.
        os.kill(pid, signal.SIGSTOP)
    before = contents(shell.folder)
    shell.train(*COIN, "--launch", launch).expect_refusal("Another run", str(shell.run.path))
    assert contents(shell.folder) == before
