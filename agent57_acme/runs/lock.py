"""A lock that ends with its process, however that ends."""

import contextlib
import fcntl
import os
from pathlib import Path

_held: dict[tuple[int, int], int] = {}  # Descriptors, by their file's device and inode.


def lock(path: Path, again: bool) -> None:
    """Locks a file, since over NFS the lock on a directory holds on one host only.

    Args:
        path: a file that is never replaced. It is made if need be.
        again: whether this process may take a lock that it holds already.

    Raises:
        BlockingIOError: if the lock is held.
    """
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    status = os.fstat(descriptor)
    key = status.st_dev, status.st_ino
    if again and key in _held:
        os.close(_held.pop(key))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    _held[key] = descriptor


def unlock(path: Path) -> None:
    with contextlib.suppress(OSError, KeyError):  # The file may have been deleted meanwhile.
        status = path.stat()
        os.close(_held.pop((status.st_dev, status.st_ino)))


def _close_in_child() -> None:
    """Closes the locks in a forked child, which would otherwise hold them until it had exited."""
    while _held:
        os.close(_held.popitem()[1])


os.register_at_fork(after_in_child=_close_in_child)
