"""Checks that an environment fits the one that a run trained on."""

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec, field_name, parts_by_path, unusable
from agent57_acme.runs.spec_file import continued_spec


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
