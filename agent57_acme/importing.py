"""Finds the code that a setting names as `module:function`."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from agent57_acme.errors import InputError, nearest


def import_function(name: str) -> Callable[..., Any]:
    """Imports `module:function`. The module may sit in the current directory."""
    module_name, _, function_name = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"Cannot import '{name}': {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        hint = nearest(function_name, dir(module))
        raise InputError(f"Module '{module_name}' has no function '{function_name}'. {hint}")
    return function
