"""Environments that hang, or leave a process behind. Each marks the event with a file."""

import ctypes
import itertools
import subprocess
import threading
import time
from pathlib import Path

from agent57_acme.environments.random_coin import RandomCoin


def sleep():
    threading.Thread(target=time.sleep, args=(3600,), daemon=False).start()  # It delays an exit.
    time.sleep(3600)


def deadlock(library=ctypes.CDLL):
    """Locks a mutex twice, which no signal interrupts."""
    mutex, lock = ctypes.create_string_buffer(64), library(None).pthread_mutex_lock
    lock(mutex)
    lock(mutex)


def deadlock_with_the_gil():
    deadlock(ctypes.PyDLL)


class HangingRoom(RandomCoin):
    def __init__(self, seed, how="sleep", steps=100):
        super().__init__(seed)
        self._hang, self._steps_left = globals()[how], steps

    def step(self, action):
        self._steps_left -= 1
        if not self._steps_left:
            Path("hanging").touch()
            self._hang()
        return super().step(action)


_instances = itertools.count()


def crowded(seed):
    """Only the final evaluation makes so many."""
    if next(_instances) == 20:
        deadlock_with_the_gil()
    return RandomCoin(seed)


def with_daemon(seed):
    """Starts a process that has another parent, another session and no variables."""
    script = "sleep 3600 >/dev/null 2>&1 & echo $! >>daemons"
    subprocess.run(["/bin/sh", "-c", script], env={}, start_new_session=True, check=True)
    return RandomCoin(seed)
