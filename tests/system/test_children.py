"""Starting, stopping and killing a child, and when to start it again."""

import signal
import subprocess
import time

import pytest

from agent57_acme.system.children import Backoff, Child, describe_exit

# The children only run `sh`, so JAX's threads are no danger to them.
pytestmark = pytest.mark.filterwarnings("ignore:os.fork")


def start_shell(script):
    child = Child.run(["sh", "-c", script], lambda: None, stdout=subprocess.PIPE)
    with child.process.stdout as output:
        assert output.readline() == b"ready\n"
    return child


def test_a_child_that_is_asked_to_stop_may_end_in_its_own_way():
    child = start_shell("trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done")
    assert child.poll() is None
    child.stop(60)
    assert describe_exit(child.wait()) == "exited with status 7"


def test_a_child_that_does_not_stop_is_killed_at_the_first_deadline():
    child = start_shell("trap '' TERM; echo ready; exec sleep 60")
    child.stop(0.1)
    child.stop(600)
    assert child.wait() == -signal.SIGKILL


def test_a_signal_is_given_by_name_if_it_has_one():
    assert describe_exit(-signal.SIGSEGV) == "was killed by SIGSEGV"
    assert describe_exit(-40) == "was killed by signal 40"


def test_waits_double_until_a_healthy_life_and_a_long_stall_is_none(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    backoff, waits = Backoff(longest=3), []
    for life, stuck in [(5, 0), (610, 600), (610, 600), (9, 0), (610, 0)]:
        now[0] += life
        waits.append(backoff.fail(stuck))
    assert waits == [0.5, 1, 2, 3, 0.5]
