"""An environment's spec as JSON, so that a policy loads without its environment."""

from collections.abc import Mapping
from typing import Any

from dm_env import specs

from agent57_acme.algorithm.spec import Spec
from agent57_acme.algorithm.steps import Tree


def spec_to_json(spec: Spec) -> dict[str, Any]:
    bounds = {"minimum": int(spec.actions.minimum), "maximum": int(spec.actions.maximum)}
    actions = {"dtype": spec.actions.dtype.name, **bounds}
    return {"observations": _encode(spec.observations), "actions": actions}


def spec_from_json(content: dict[str, Any]) -> Spec:
    return Spec(_decode(content["observations"]), specs.BoundedArray((), **content["actions"]))


def _encode(spec: Tree) -> dict[str, Any]:
    if isinstance(spec, Mapping):
        return {"dict": {key: _encode(part) for key, part in spec.items()}}
    if isinstance(spec, tuple | list):
        return {"tuple": [_encode(part) for part in spec]}
    if isinstance(spec, specs.DiscreteArray):
        return {"num_values": spec.num_values, "dtype": spec.dtype.name}
    return {"shape": spec.shape, "dtype": spec.dtype.name}


def _decode(content: dict[str, Any]) -> Tree:
    if "dict" in content:
        return {key: _decode(part) for key, part in content["dict"].items()}
    if "tuple" in content:
        return tuple(_decode(part) for part in content["tuple"])
    return (specs.DiscreteArray if "num_values" in content else specs.Array)(**content)
