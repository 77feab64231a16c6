"""What the algorithm needs to know of an environment."""

import collections
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.steps import Tree
from agent57_acme.errors import InputError, nearest

Path = tuple[Any, ...]  # Keys and indices, from the whole observation down to one array.
_WRAPPED_ATARI_SIDE = 84  # What Acme's and Gymnasium's wrappers give, whatever `env.frame_size` is.
# The key under which a mask from `info` or `action_masks()` joins the observation.
MASK_KEY = "action_mask"
MASK_NAMES = (MASK_KEY, "action_masks", "legal_actions")
CODE_LIMIT = 32  # Bytes that stay below this are codes or counts, and not pixels.


class Categories(specs.BoundedArray):
    """Integers that name things, and so are one-hot encoded."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), super().__reduce__()[1]


class Text(Categories):
    """The tokens of a text, as [tokens, digits]."""


class Frames(specs.Array):
    """Images in another layout than [height, width, channels], such as [frames, height, width]."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Frames, super().__reduce__()[1]


class Spec(NamedTuple):
    observations: Tree  # Of `dm_env.specs.Array`.
    actions: Any  # A bounded integer scalar.

    @property
    def action_count(self) -> int:
        return int(self.actions.maximum) - int(self.actions.minimum) + 1

    def blank_observation(self, *leading: int) -> Tree:
        """Returns zeros [*leading, ...], in the 32-bit dtypes that JAX and replay use."""
        return jax.tree.map(
            lambda part: np.zeros(
                (*leading, *part.shape), jax.dtypes.canonicalize_dtype(part.dtype)
            ),
            self.observations,
        )

    def mask_path(self) -> Path | None:
        """Returns the place in the observation of the mask of legal actions, if there is one."""
        for path, part in parts_by_path(self.observations).items():
            if is_mask(self.observations, path) and part.shape == (self.action_count,):
                return path
        return None

    def legal_actions(self, observation: Tree) -> Any:  # [..., A] booleans, or None.
        """Returns the mask in `observation`, which may have any leading axes."""
        path = self.mask_path()
        if path is None:
            return None
        return jax.tree.leaves(observation)[list(parts_by_path(self.observations)).index(path)] != 0

    def nest(self, observation: Tree) -> Tree:
        """Puts the arrays of `observation`, which may be a flat list, in the spec's structure."""
        return jax.tree.unflatten(
            jax.tree.structure(self.observations), jax.tree.leaves(observation)
        )


def make_spec(observations: Tree, actions: Any, config: EnvConfig) -> Spec:
    """Checks an environment's specs, and applies `env.observation_keys` and `env.categories`."""
    bounded_scalar = hasattr(actions, "maximum") and actions.shape == ()
    if not (bounded_scalar and np.issubdtype(actions.dtype, np.integer)):
        raise unusable(config, f"actions must be one bounded integer, but their spec is {actions}")
    if config.observation_keys:
        observations = _select(observations, config)
    observations = map_parts(lambda path, part: _mark(path, part, config), observations)
    fields = [field_name(path) for path in parts_by_path(observations)]
    if not fields:
        raise unusable(config, "the observation spec holds no array")
    for key in config.categories:
        if not any(_is_named(field, key) for field in fields):
            keys = [field.removeprefix("observation.") for field in fields]
            raise unusable(
                config, f"env.categories names '{key}', which it lacks. {_offer(key, keys)}"
            )
    spec = Spec(observations, actions)
    masks = [path for path in parts_by_path(observations) if is_mask(observations, path)]
    if masks and config.action_masks and spec.mask_path() is None:
        raise unusable(
            config,
            f"{field_name(masks[0])} must have a flag for each of the {spec.action_count} actions. "
            "If it is no action mask, set env.action_masks=false",
        )
    return spec


def is_atari_stack(spec: Spec, config: EnvConfig) -> bool:
    """Decides from the observation's shape, since an Acme agent is not told its environment."""
    frames = spec.observations
    stacks = [(side, side, config.frame_stack) for side in (config.frame_size, _WRAPPED_ATARI_SIDE)]
    return isinstance(frames, specs.Array) and frames.dtype == np.uint8 and frames.shape in stacks


def is_mask(observations: Tree, path: Path) -> bool:
    """Whether the key or named tuple field at `path` has one of the usual names of a mask."""
    if not path:
        return False
    parent = functools.reduce(operator.getitem, path[:-1], observations)
    return (parent._fields[path[-1]] if hasattr(parent, "_fields") else path[-1]) in MASK_NAMES


def unusable(config: EnvConfig, problem: str) -> InputError:
    name = f"Environment '{config.name}'" if config.name else "The environment"
    return InputError(f"{name}: {problem}.")


def field_name(path: Path) -> str:
    return ".".join(map(str, ("observation", *path)))


def map_parts(function: Callable[[Path, Any], Any], tree: Tree, path: Path = ()) -> Tree:
    """Maps over the arrays of nested mappings and sequences, into containers that JAX knows."""
    if isinstance(tree, Mapping):
        kind = collections.OrderedDict if isinstance(tree, collections.OrderedDict) else dict
        return kind((key, map_parts(function, part, (*path, key))) for key, part in tree.items())
    if isinstance(tree, tuple | list):
        parts = [map_parts(function, part, (*path, index)) for index, part in enumerate(tree)]
        return getattr(tree, "_make", type(tree))(parts)
    return function(path, tree)


def parts_by_path(tree: Tree) -> dict[Path, Any]:
    """Returns the leaves of `tree` in JAX's order."""
    structure: Any = jax.tree.structure(tree)
    paths = structure.flatten_up_to(map_parts(lambda path, _: path, tree))
    return dict(zip(paths, jax.tree.leaves(tree), strict=True))


def height_axis(shape: tuple[int, ...]) -> int:
    """Height and width are the neighbouring axes whose shorter side is longest."""
    return int(np.argmax(np.minimum(shape[:-1], shape[1:])))


def _select(observations: Tree, config: EnvConfig) -> Tree:
    if not isinstance(observations, Mapping):
        raise unusable(config, "env.observation_keys is set, but the observation is not a dict")
    for key in config.observation_keys:
        if key not in observations:
            hint = _offer(key, list(map(str, observations)))
            raise unusable(config, f"the observation has no key '{key}'. {hint}")
    masks = [MASK_KEY] if config.action_masks and MASK_KEY in observations else []
    return {key: observations[key] for key in (*config.observation_keys, *masks)}


def _offer(key: str, keys: list[str]) -> str:
    return nearest(key, keys).removesuffix(".") or f"It has {', '.join(keys)}"


def _mark(path: Path, part: Any, config: EnvConfig) -> specs.Array:
    field = field_name(path)
    if not isinstance(part, specs.Array) or part.dtype.kind not in "biuf":
        way_out = "Give it as arrays of a fixed shape"
        if path and isinstance(path[0], str):
            way_out += ", or list the keys to use in env.observation_keys"
        raise unusable(config, f"{field} is not numbers, but {part}. {way_out}")
    for key, counts in config.categories.items():
        if _is_named(field, key):
            if part.dtype.kind not in "iu" or np.shape(counts) not in ((), part.shape[-1:]):
                raise unusable(
                    config,
                    f"env.categories needs integers, and one count or one for each channel, "
                    f"but {field} is {part.dtype}{list(part.shape)}",
                )
            maximum = np.minimum(np.subtract(counts, 1), np.iinfo(part.dtype).max)
            return Categories(part.shape, part.dtype, 0, maximum)
    stacked = len(part.shape) > 3 or (len(part.shape) == 3 and height_axis(part.shape) > 0)
    if config.byte_codes and _holds_small_bytes(part):
        if len(part.shape) in (2, 3) and not stacked and np.max(part.maximum) > 1:
            return Categories(part.shape, part.dtype, 0, np.max(part.maximum))
        part = specs.Array(part.shape, np.int8)  # Only unsigned bytes are divided by 255.
    return Frames(part.shape, part.dtype) if stacked and not isinstance(part, Categories) else part


def _holds_small_bytes(part: Any) -> bool:
    bounded = type(part) is specs.BoundedArray and part.dtype == np.uint8
    return bounded and np.max(part.maximum) < CODE_LIMIT


def _is_named(field: str, key: str) -> bool:
    """A key of `env.categories` stays valid when the observation is put in a dict with a mask."""
    whole = field == key == "observation"
    return whole or field in (f"observation.{key}", f"observation.observation.{key}")
