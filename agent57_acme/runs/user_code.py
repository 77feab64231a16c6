"""The users' code that settings name: whether it may be imported, and whether it has changed.

A run signs the plug-ins that its user named, with a key that only this user can read. A run from
anyone else carries no valid signature, so its plug-ins are imported only when asked for.
"""

import ast
import contextlib
import hashlib
import hmac
import importlib.util
import os
import secrets
import sys
import sysconfig
from collections.abc import Collection, Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from agent57_acme.config import Config
from agent57_acme.environments.registry import imported_module
from agent57_acme.errors import InputError
from agent57_acme.runs.record import SETTINGS, read_record

PLUG_INS = {  # Each setting that can name code, and the one that holds its arguments.
    "env.name": "env.options",
    "intrinsic.reward": "intrinsic.options",
    "network.torso": "network.torso_options",
    "builder.name": "builder.options",
}
_KEY_BYTES = 32
_OWN_PACKAGE = __name__.partition(".")[0]


def sign_plug_ins(config: Config) -> list[str]:
    """Returns a signature for each plug-in, or none if there is no place to keep a key."""
    settings = _named_modules(config)
    if settings:
        with contextlib.suppress(OSError):
            _key_path().parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(_key_path(), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with open(descriptor, "wb") as file:
                file.write(secrets.token_bytes(_KEY_BYTES))
    return [signature for setting in settings if (signature := _signature(config, setting))]


def require_trust(run: Path, config: Config, exempt: Collection[str] = ()) -> None:
    """Raises if `config`, which comes from `run`, names code that this user has not asked for.

    Args:
        exempt: settings that the user has just given, or whose code will not be imported.
    """
    signatures = read_record(run).signatures
    for setting, module in _named_modules(config).items():
        if setting in exempt:
            continue
        signed = _signature(config, setting) in signatures and run.stat().st_uid == os.getuid()
        if not signed or any(run.resolve() in file.parents for file in _sources(module).values()):
            raise InputError(
                f"{run / SETTINGS} names code to import, {setting} = {config.flat()[setting]!r}, "
                "which is not known to be yours. If you trust it, add --trust-code, or "
                "trust_code=True in Python."
            )


def code_digests(config: Config) -> dict[str, str]:
    """Returns a digest of each plug-in's module, and of the user's modules that those import."""
    return {
        name: hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        for module in _named_modules(config).values()
        for name, file in _sources(module).items()
    }


def changed_modules(earlier: dict[str, str], config: Config) -> list[str]:
    present = code_digests(config) if earlier else {}
    return [name for name, digest in present.items() if earlier.get(name, digest) != digest]


def _named_modules(config: Config) -> dict[str, str]:
    """Returns the module that each setting names, if it names one."""
    reward = config.intrinsic.reward
    modules = {
        "env.name": imported_module(config.env.name),
        "intrinsic.reward": reward.partition(":")[0] if ":" in reward else None,
        "network.torso": config.network.torso.partition(":")[0],
        "builder.name": config.builder.name.partition(":")[0],
    }
    return {setting: module for setting, module in modules.items() if module}


def _key_path() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, _OWN_PACKAGE, "key")


def _signature(config: Config, setting: str) -> str | None:
    """Signs a plug-in's name and its options, which are the arguments that it is called with."""
    try:
        key = _key_path().read_bytes()
    except OSError:
        return None
    values = config.flat()
    call = repr((setting, values[setting], sorted(values[PLUG_INS[setting]].items())))
    return hmac.new(key, call.encode(), "sha256").hexdigest() if len(key) == _KEY_BYTES else None


def _sources(module: str) -> dict[str, Path]:
    """Follows import statements from `module`, without running any, up to installed packages."""
    found: dict[str, Path] = {}
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        if name in seen or name.partition(".")[0] == _OWN_PACKAGE:
            continue
        seen.add(name)
        file = _find_source(name)
        is_installed = file and _is_installed(file)
        if file and (name == module or not is_installed):
            found[name] = file
            if not is_installed:
                waiting += [name.rpartition(".")[0], *_imports(name, file)]
    return found


def _is_installed(file: Path) -> bool:
    """Packages may lie in several folders, such as a user's own beside the system's."""
    is_standard = Path(sysconfig.get_path("stdlib")).resolve() in file.parents
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _find_source(module: str) -> Path | None:
    """Looks where `import_function` would. `find_spec` would import the parent packages."""
    folders, origin = [*sys.path, os.getcwd()], None
    for part in module.split("."):
        if not part or not (spec := PathFinder.find_spec(part, folders)):
            return None
        packages = (os.path.join(folder, part) for folder in folders)
        folders, origin = list(filter(os.path.isdir, packages)), spec.origin
    return Path(origin).resolve() if origin and os.path.isfile(origin) else None


def _imports(module: str, file: Path) -> Iterator[str]:
    """Yields every name that the file's import statements may mean as a module."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    with contextlib.suppress(SyntaxError, ValueError, ImportError):  # Importing it will say so.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
