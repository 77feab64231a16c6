"""Environments in worker processes."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from stepping import assert_same, open_batch, play, step

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.workers import WorkerError
from agent57_acme.environments.batch import probe
from agent57_acme.environments.key_door import KeyDoor
from agent57_acme.environments.random_coin import RandomCoin
from agent57_acme.environments.registry import batch_factory
from agent57_acme.errors import InputError

pytestmark = pytest.mark.slow


def room(act):
    """Returns a function that makes rooms which call `act(action)`. Workers get it by value."""

    class Room(RandomCoin):
        def step(self, action):
            return act(action) or super().step(action)

        def get_info(self):
            return {"process": os.getpid(), "steps": self._steps}

    return lambda seed: Room(seed, side=3, max_steps=4)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_play_as_this_process_does_and_step_before_they_are_asked(tmp_path):
    make = room(lambda action: (tmp_path / str(os.getpid())).touch())
    with open_batch(make, 5, seed=3, workers=0) as here, open_batch(make, 5, 3, workers=2) as away:
        for _ in range(2):  # The second reset continues the random streams.
            assert_same(play(here, 12), play(away, 12))
        assert here.spec == away.spec
        processes = [int(away.info(n)["process"]) for n in range(5)]
        assert [processes.count(p) for p in dict.fromkeys(processes)] == [3, 2]
        workers = list(map(psutil.Process, processes))

        marks = {tmp_path / str(process) for process in processes}
        for mark in marks:
            mark.unlink()
        away.reset()
        away.send(here.reset().step_type)
        wait_until(lambda: all(mark.exists() for mark in marks))
        assert away.info(4)["steps"] == 0  # As of the last step received.
    assert all(map(is_gone, workers))


def test_whatever_goes_wrong_in_a_worker_is_explained():
    def act(action):
        if action == 1:
            raise OSError("the floor gave way")
        if action == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return action == 3 and "a string"

    with open_batch(room(act), 4, workers="each") as batch:
        batch.reset()
        os.kill(int(batch.info(0)["process"]), signal.SIGTERM)  # As a scheduler does to a job.
        batch.send(batch.reset().step_type + [0, 1, 2, 3])  # noqa: RUF005
        result = batch._workers.result
        result(0)
        with pytest.raises(WorkerError, match=r"(?s)'mine:make'.*in act.*the floor gave way"):
            result(1)
        with pytest.raises(WorkerError, match="worker process was killed by SIGKILL"):
            result(2)
        with pytest.raises(InputError, match="a step gave 'a string'"):
            result(3)


def test_a_killed_parent_takes_along_a_hung_worker_and_its_subprocess():
    script = """if True:
        import os, subprocess, time
        from agent57_acme.environments.adapters.workers import Workers

        def hang():
            print(os.getppid(), os.getpid(), subprocess.Popen(["sleep", "600"]).pid, flush=True)
            time.sleep(600)

        Workers("test", [hang], "os").result(0)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        family = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
    assert len(family) == 3
    wait_until(lambda: all(map(is_gone, family)))


class SlowDoor(KeyDoor):
    def step(self, action):
        time.sleep(1e-3)
        return super().step(action)


@pytest.mark.parametrize(
    ("name", "threads", "workers"),
    [("test_workers:SlowDoor", 3, 3), ("test_workers:SlowDoor", 1, 0), ("key_door", 3, 0)],
)
def test_by_default_only_a_slow_environment_gets_workers(monkeypatch, name, threads, workers):
    started = []
    monkeypatch.setattr(
        "agent57_acme.environments.adapters.placement.WorkerBatch",
        lambda *given: started.append(given[-1]),
    )
    batch_factory(EnvConfig(name=name))(16, 0, threads)
    assert sum(started) == workers


def test_an_environment_that_allows_one_instance_needs_no_setting(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "docs/examples")
    probe(batch_factory(EnvConfig(name="lone_simulator:make")))  # Uses up this process's one.
    with open_batch("lone_simulator:make", 3) as lone, open_batch("CartPole-v1", 3) as plain:
        assert_same(play(lone, 30), play(plain, 30))
        assert step(lone, 0, 0, 0).step_type.shape == (3,)
    refused = pytest.raises(InputError, match=r"already running.*env\.workers=each")
    with refused, open_batch("lone_simulator:make", workers=0):
        pass
