"""Errors that are shown without a traceback, and help in wording them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class RunFailure(RuntimeError):
    """A run cannot go on. The command line prints the message alone and exits with status 1."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """Returns a sentence that offers the valid name most like `name`."""
    (match,) = difflib.get_close_matches(name, list(valid), n=1, cutoff=0)
    return f"The nearest valid name is '{match}'."
