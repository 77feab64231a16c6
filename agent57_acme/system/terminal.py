"""Lines for the user."""

import contextlib
import sys

_warned: set[str] = set()


def say(line: str) -> None:
    """Prints at once. A terminal that has gone away does not end the run."""
    with contextlib.suppress(OSError):
        print(line, flush=True)


def warn(problem: str) -> None:
    """Prints to stderr once, however often a command comes upon the problem."""
    if problem not in _warned:
        _warned.add(problem)
        with contextlib.suppress(OSError):
            print(f"Warning: {problem}", file=sys.stderr, flush=True)


def forget_warnings() -> None:
    _warned.clear()
