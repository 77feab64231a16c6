"""Only its owner reaches a run, and nothing outlives it."""

import contextlib
import fcntl
import os
import socket
from pathlib import Path

import psutil
from driving import COIN, ENDLESS, each_launch

NOBODY = 65534


def connects_as(user, path):
    if not (child := os.fork()):
        try:
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)
            os._exit(socket.socket(socket.AF_UNIX).connect_ex(path) != 0)
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1)
    return status == 0


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@each_launch
def test_a_run_opens_no_port_and_a_kill_leaves_no_process_socket_or_lock(shell, launch):
    task = (*COIN, *ENDLESS, "--env", "hanging_room:with_daemon", "--launch", launch)
    # Others may enter /tmp, unlike pytest's folders.
    command = shell.train(*task, TMPDIR="/tmp").wait_for_update(shell.run)
    processes = list(map(psutil.Process, command.living()))
    assert not [each for process in processes for each in process.net_connections("inet")]
    paths = {each.laddr for p in processes for each in p.net_connections("unix") if each.laddr}
    assert len(paths) == (launch == "local_mp")
    for path in paths if os.geteuid() == 0 else ():
        os.chmod(path, 0o777)  # As under the laxest umask.
        assert connects_as(0, path)
        assert not connects_as(NOBODY, path)

    daemons = list(map(int, (shell.folder / "daemons").read_text().split()))
    assert sum(map(is_running, daemons)) >= 4
    command.process.kill()
    command.wait_until(lambda: not command.living() and not any(map(is_running, daemons)), 60)
    command.wait_until(lambda: not any(Path(path).parent.exists() for path in paths), 10)
    with (shell.run.path / "logs/notices.txt").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
