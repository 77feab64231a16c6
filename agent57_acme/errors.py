"""Errors that are shown without a traceback, and help in wording them."""

import difflib
import traceback
from collections.abc import Iterable

_CLOSE = 0.7  # The share of their letters that two names must have in common.


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class RunFailure(RuntimeError):
    """A run cannot go on. The command line prints the message alone and exits with status 1."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """Returns a sentence that offers the valid name most like `name`, or "" if none is close."""
    by_lower_case = {option.lower(): option for option in valid}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_CLOSE)
    return f"The nearest valid name is '{by_lower_case[matches[0]]}'." if matches else ""


def describe_error(error: Exception, modules: Iterable[str]) -> str:
    """Returns one line on `error`, with the last place in the packages of `modules` that it met."""
    packages = {module.partition(".")[0] for module in modules} - {__package__}
    places = [
        f" at {frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in packages
    ]
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__}{''.join(places[-1:])}: {first_line}"
