"""Which code is running."""

import contextlib
import hashlib
import importlib.metadata
import platform
from pathlib import Path

import agent57_acme

_LIBRARIES = "jax jaxlib dm-haiku optax numpy ale-py dm-acme dm-reverb dm-launchpad"


def library_versions() -> dict[str, str]:
    versions = {"agent57_acme": agent57_acme.__version__, "python": platform.python_version()}
    for library in _LIBRARIES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions


def source_digest() -> str:
    """Tells apart two checkouts that bear the same version number."""
    package, digest = Path(agent57_acme.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.parent.name != "presets":  # It is here only in a wheel.
            digest.update(bytes(path.relative_to(package)) + path.read_bytes())
    return digest.hexdigest()[:12]
