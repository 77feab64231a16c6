"""Finds the code that a setting names as `module:function`."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from agent57_acme.errors import InputError, describe_error, nearest

# Stored runs may name the built-in rewards by the modules that they were in.
_MOVED = {
    f"agent57_acme.algorithm.{m}": f"agent57_acme.algorithm.novelty.{m}" for m in ("ngu", "rnd")
}
_GIVEN: dict[str, Callable[..., Any]] = {}


@contextlib.contextmanager
def under_its_name(function: Any) -> Iterator[str]:
    """Yields `module:function`, and has `import_function` find it even if it is a lambda."""
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}:{named.__qualname__}"
    _GIVEN[name] = function
    try:
        yield name
    finally:
        _GIVEN.pop(name, None)


def is_lost(name: str) -> bool:
    """Whether `name` was defined inside a function, script or notebook that is not running."""
    module, _, function = name.partition(":")
    in_script = module == "__main__" and not hasattr(sys.modules[module], function)
    return name not in _GIVEN and (in_script or "<" in function)


def import_function(name: str) -> Callable[..., Any]:
    """Imports `module:function`. The module may sit in the current directory."""
    if name in _GIVEN:
        return _GIVEN[name]
    module_name, _, function_name = name.partition(":")
    if is_lost(name):
        raise InputError(
            f"'{name}' exists only in the script or notebook that defined it. Continue the run "
            "there, or put it in a module and name it as module:function."
        )
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(_MOVED.get(module_name, module_name))
    except Exception as error:
        problem = describe_error(error, [module_name])
        raise InputError(f"Cannot import '{name}': {problem}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        hint = nearest(function_name, dir(module))
        raise InputError(f"Module '{module_name}' has no function '{function_name}'. {hint}")
    return function
