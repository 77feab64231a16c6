"""Turns an environment's own observations into arrays: text becomes tokens, and a mask a part."""

import functools
import operator
import re
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.actions import ActionTable
from agent57_acme.environments.adapters.group import Group
from agent57_acme.environments.adapters.text import encode_text, text_spec
from agent57_acme.environments.spec import (
    MASK_KEY,
    Categories,
    Path,
    field_name,
    is_mask,
    make_spec,
    map_parts,
    unusable,
)
from agent57_acme.environments.steps import Tree

_MASK_WORDS = re.compile("mask|legal|valid|avail", re.IGNORECASE)
_MINIGRID_HIGHEST = (10, 5, 3)  # Of a cell's object, colour, and state or direction.


class Translator:
    """`example` is the group's first observation, which shows what its spec does not say."""

    def __init__(self, group: Group, example: Tree, config: EnvConfig) -> None:
        self._config, self._native = config, group.observation_spec
        self.actions = ActionTable(group.action_spec, config)
        self._texts: list[Path] = []
        self._mask_path: Path | None = None  # In the environment's own observation.
        observations = map_parts(
            lambda path, part: self._inspect(path, part, _find(example, path), group.is_minigrid),
            self._native,
        )
        self._adds_mask = config.action_masks and (
            not self._mask_is_usable() if self._mask_path else group.mask(0) is not None
        )
        if self._adds_mask:
            observations = _with_mask(observations, specs.Array((self.actions.count,), bool))
        self.spec = make_spec(observations, self.actions.spec, config)
        self._doubtful_masks = self._like_masks(example, group.info(0))
        self.changes_observations = bool(self._texts or self._adds_mask)

    def translate(self, timestep: dm_env.TimeStep, given_mask: Any) -> dm_env.TimeStep:
        """`given_mask` is from the environment's `info` or `action_masks()`, or None."""
        if not isinstance(timestep, dm_env.TimeStep):
            return timestep  # `TimestepReader` will report the malformed timestep.
        observation = timestep.observation
        for path in self._texts:
            text = _find(observation, path)
            if not isinstance(text, str):
                raise unusable(self._config, f"{field_name(path)} is {text!r:.80}, not text")
            observation = _replace(observation, path, encode_text(text, self._config.text_tokens))
        if self._adds_mask:
            legal = self._legal(timestep.observation, given_mask, optional=timestep.last())
            observation = _with_mask(observation, legal)
        return timestep._replace(observation=observation)

    def any_legal_action(self, observation: Tree, given_mask: Any) -> Any:
        """The arguments and the result are in the environment's own form."""
        legal = self._legal(observation, given_mask, optional=True)
        return self.actions.to_native(np.argmax(legal, keepdims=True))[0]

    def notes(self) -> list[str]:
        """Returns sentences on what the agent gets in another form, or not at all."""
        notes = [
            f"{field_name(path)} is text, read as up to {self._config.text_tokens} tokens."
            for path in self._texts
        ]
        if isinstance(self._native, Mapping):
            left_out = [str(key) for key in self._native if key not in self.spec.observations]
            notes += [f"Left out by env.observation_keys: {', '.join(left_out)}."] * bool(left_out)
        if self.actions.compound:
            sizes = " x ".join(map(str, self.actions.choices))
            notes.append(f"The {sizes} choices are played as {self.actions.count} actions.")
        return notes + [
            f"{field} looks like an action mask, but is not used as one. If it is one, name it "
            f"{MASK_KEY}."
            for field in self._doubtful_masks
        ]

    def _like_masks(self, observation: Tree, info: Mapping[Any, Any]) -> list[str]:
        """Returns the keys that may hold a mask under a name that is not looked for."""
        if self.spec.mask_path() or not self._config.action_masks:
            return []
        return [
            f"{source}.{key}"
            for source, parts in (("observation", observation), ("info", info))
            if isinstance(parts, Mapping)
            for key, value in parts.items()
            if _MASK_WORDS.search(str(key)) and isinstance(value, np.ndarray | list | tuple)
            if np.array(value, object).size == self.actions.count
        ]

    def _inspect(self, path: Path, part: Any, example: Any, is_minigrid: bool) -> Any:
        """Returns the spec that `part` has after translation, and notes the texts and the mask."""
        for depth in range(len(path)):
            if not self._mask_path and is_mask(self._native, path[: depth + 1]):
                self._mask_path = path[: depth + 1]
        if not self._is_selected(path):
            return part
        if isinstance(example, str):
            self._texts.append(path)
            return text_spec(self._config.text_tokens)
        if is_minigrid and self._config.byte_codes and _holds_minigrid_cells(example):
            return Categories(example.shape, np.uint8, 0, _MINIGRID_HIGHEST)
        return part

    def _is_selected(self, path: Path) -> bool:
        keys = self._config.observation_keys
        return not keys or (bool(path) and path[0] in keys)

    def _mask_is_usable(self) -> bool:
        """Whether the observation's own mask reaches the agent with a flag for each action."""
        assert self._mask_path
        shape = getattr(_find(self._native, self._mask_path), "shape", None)
        plain = shape == (self.actions.count,) and not self.actions.compound
        return plain and self._is_selected(self._mask_path)

    def _legal(self, observation: Tree, given_mask: Any, optional: bool) -> np.ndarray:
        mask = _find(observation, self._mask_path) if self._mask_path else given_mask
        if not self._config.action_masks or (mask is None and optional):
            return np.ones(self.actions.count, bool)
        return self.actions.read_mask(mask)


def _holds_minigrid_cells(example: Any) -> bool:
    """MiniGrid declares its codes as an RGB image. A real image has brighter values."""
    is_grid = isinstance(example, np.ndarray) and example.shape[2:] == (3,)
    return is_grid and example.dtype == np.uint8 and bool((example <= _MINIGRID_HIGHEST).all())


def _with_mask(observation: Tree, mask: Any) -> Tree:
    parts = observation if isinstance(observation, Mapping) else {"observation": observation}
    return {**parts, MASK_KEY: mask}


def _find(tree: Tree, path: Path) -> Any:
    """Returns None if there is no such part."""
    try:
        return functools.reduce(operator.getitem, path, tree)
    except (LookupError, TypeError):
        return None


def _replace(tree: Tree, path: Path, value: Any) -> Tree:
    if not path:
        return value
    parts: Any = dict(tree) if isinstance(tree, Mapping) else list(tree)
    parts[path[0]] = _replace(tree[path[0]], path[1:], value)
    return parts
