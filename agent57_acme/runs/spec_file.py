"""An environment's spec as JSON, so that a policy loads without its environment."""

import collections
from collections.abc import Mapping
from typing import Any

from dm_env import specs

from agent57_acme.environments.spec import Categories, Frames, Spec, Text, map_parts, parts_by_path
from agent57_acme.environments.steps import Tree


def spec_to_json(spec: Spec) -> dict[str, Any]:
    bounds = {"minimum": int(spec.actions.minimum), "maximum": int(spec.actions.maximum)}
    actions = {"dtype": spec.actions.dtype.name, **bounds}
    discrete = isinstance(spec.actions, specs.DiscreteArray)
    return {"observations": _encode(spec.observations), "actions": actions, "discrete": discrete}


def spec_from_json(content: dict[str, Any]) -> Spec:
    actions = specs.BoundedArray((), **content["actions"])
    if content.get("discrete"):
        actions = specs.DiscreteArray(int(actions.maximum) + 1, actions.dtype)
    return Spec(_decode(content["observations"]), actions)


def continued_spec(saved: Spec, present: Spec) -> Spec | None:
    """Returns `present` with each array read as the saved weights read it, if they can."""

    def outline(spec: Spec) -> tuple[Any, ...]:
        parts = parts_by_path(spec.observations).items()
        arrays = {
            tuple(map(str, path)): {**_encode(part), "frames": None, "bounds": None}
            for path, part in parts
        }
        return arrays, spec_to_json(spec)["actions"]

    if outline(saved) != outline(present):
        return None
    frames = {p for p, part in parts_by_path(saved.observations).items() if type(part) is Frames}

    def restore(path: Any, part: specs.Array) -> specs.Array:
        flat = type(part) is Frames and path not in frames
        return specs.Array(part.shape, part.dtype) if flat else part

    return present._replace(observations=map_parts(restore, present.observations))


def _encode(spec: Tree) -> dict[str, Any]:
    if isinstance(spec, Mapping):
        pairs = [[key, _encode(part)] for key, part in spec.items()]  # Keys need not be text.
        return {"ordered_dict" if isinstance(spec, collections.OrderedDict) else "dict": pairs}
    if isinstance(spec, tuple | list):
        return {"tuple": [_encode(part) for part in spec], "fields": getattr(spec, "_fields", None)}
    if isinstance(spec, specs.DiscreteArray):
        return {"num_values": spec.num_values, "dtype": spec.dtype.name}
    array = {"shape": spec.shape, "dtype": spec.dtype.name}
    if isinstance(spec, Categories):
        array |= {"minimum": spec.minimum.tolist(), "maximum": spec.maximum.tolist()}
        return {"text": array} if isinstance(spec, Text) else array
    if isinstance(spec, specs.BoundedArray):
        return {**array, "bounds": [spec.minimum.tolist(), spec.maximum.tolist()]}
    return {**array, "frames": True} if isinstance(spec, Frames) else array


def _decode(content: dict[str, Any]) -> Tree:
    for name, kind in (("dict", dict), ("ordered_dict", collections.OrderedDict)):
        if name in content:
            return kind((key, _decode(part)) for key, part in dict(content[name]).items())
    if "tuple" in content:
        parts, fields = tuple(map(_decode, content["tuple"])), content.get("fields")
        return collections.namedtuple("Observation", fields)(*parts) if fields else parts
    if "text" in content:
        return Text(**content["text"])
    if "bounds" in content:
        return specs.BoundedArray(content["shape"], content["dtype"], *content["bounds"])
    if "frames" in content:
        return Frames(content["shape"], content["dtype"])
    if "num_values" in content:
        return specs.DiscreteArray(**content)
    return (Categories if "minimum" in content else specs.Array)(**content)
