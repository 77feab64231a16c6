"""Reads what an evaluation needs from a run directory."""

from agent57_acme.algorithm.spec import Spec, field_name, parts_by_path, unusable
from agent57_acme.config import Config
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.spec_file import continued_spec


def read_setup(directory: RunDirectory) -> tuple[Config, Spec]:
    """Returns the settings and the spec that the run trained with."""
    if not directory.path.exists():
        raise InputError(f"There is no directory {directory.path}.")
    config = directory.load_config()
    try:
        return config, directory.load_spec()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{directory.path} is not a run directory: its spec.json is missing or unreadable."
        ) from error


def matching_spec(trained: Spec, present: Spec, config: Config) -> Spec:
    """Returns the spec with which saved weights play an environment whose spec is `present`."""
    spec = continued_spec(trained, present)
    if spec is None:
        problem = f"it has {_outline(present)}, but the run trained on {_outline(trained)}"
        raise unusable(config.env, problem)
    return spec


def _outline(spec: Spec) -> str:
    parts = parts_by_path(spec.observations).items()
    arrays = ", ".join(f"{field_name(path)} {p.dtype}{list(p.shape)}" for path, p in parts)
    return f"{arrays} and actions {spec.actions.minimum} to {spec.actions.maximum}"
