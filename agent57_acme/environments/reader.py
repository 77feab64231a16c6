"""Stacks timesteps into checked arrays, so that nothing malformed reaches a network or replay."""

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import jax
import numpy as np
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.actions import are_flags
from agent57_acme.environments.spec import (
    Categories,
    Path,
    Spec,
    field_name,
    parts_by_path,
    unusable,
)

MAX_REWARD = 1e15  # Squared errors stay within float32.
_FIRST, _LAST = int(dm_env.StepType.FIRST), int(dm_env.StepType.LAST)
_KINDS = set(dm_env.StepType)


class TimestepReader:
    def __init__(self, spec: Spec, config: EnvConfig) -> None:
        self._config, self._structure = config, jax.tree.structure(spec.observations)
        parts = parts_by_path(spec.observations)
        self._parts = [
            (path, field_name(path), (part, jax.dtypes.canonicalize_dtype(part.dtype)))
            for path, part in parts.items()
        ]
        mask = spec.mask_path()
        self._mask_index = list(parts).index(mask) if mask else None
        # The keys of each container in the observation, outermost first.
        self._keys: dict[Path, set[Any]] = {}
        for path in parts:
            for depth, key in enumerate(path):
                self._keys.setdefault(path[:depth], set()).add(key)

    def read(self, timesteps: Sequence[dm_env.TimeStep]) -> dm_env.TimeStep:
        """Returns one timestep with a leading [B]. Raises `InputError`, naming the field."""
        for timestep in timesteps:
            if not isinstance(timestep, dm_env.TimeStep):
                raise unusable(self._config, f"a step gave {timestep!r:.200}, not a TimeStep")
        kinds, rewards, discounts, observations = zip(*timesteps, strict=True)
        values: dict[Path, Sequence[Any]] = {(): observations}
        for path, keys in self._keys.items():
            values |= self._open(path, keys, values[path])
        return self._check(kinds, rewards, discounts, values)

    def read_stacked(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Checks a timestep whose arrays already have their leading [B]."""
        kinds, rewards, discounts = (field.tolist() for field in timestep[:3])
        return self._check(kinds, rewards, discounts, parts_by_path(timestep.observation))

    def _check(
        self,
        kinds: Sequence[Any],
        rewards: Sequence[Any],
        discounts: Sequence[Any],
        values: Mapping[Path, Sequence[Any]],
    ) -> dm_env.TimeStep:
        try:
            step_type = np.fromiter(kinds, np.int32, len(kinds))
        except (TypeError, ValueError):
            step_type = np.array([-1])
        if not _KINDS.issuperset(step_type.tolist()):
            raise unusable(self._config, f"step_type is not always a StepType in {kinds!r:.200}")
        arrays = [self._array(name, values[path], *part) for path, name, part in self._parts]
        if self._mask_index is not None:
            self._check_mask(self._parts[self._mask_index][1], arrays[self._mask_index], step_type)
        return dm_env.TimeStep(
            step_type=step_type,
            reward=np.array(self._scalars("reward", rewards, kinds, 0.0, -MAX_REWARD, MAX_REWARD)),
            discount=np.array(self._scalars("discount", discounts, kinds, 1.0, 0, 1), np.float32),
            observation=jax.tree.unflatten(self._structure, arrays),
        )

    def _check_mask(self, field: str, mask: np.ndarray, step_type: np.ndarray) -> None:
        if not are_flags(mask):
            raise unusable(self._config, f"{field} is an action mask, so it must hold only 0 and 1")
        if not (mask.any(axis=1) | (step_type == _LAST)).all():
            raise unusable(self._config, f"{field} allows no action, yet the episode goes on")

    def _open(self, path: Path, keys: set[Any], containers: Sequence[Any]) -> dict[Path, list[Any]]:
        selected = not path and self._config.observation_keys
        try:
            if selected or max(map(len, containers)) == len(keys):
                return {(*path, key): [each[key] for each in containers] for key in keys}
        except (LookupError, TypeError):
            pass
        found = {str(list(c)) if isinstance(c, Mapping) else f"{c!r:.80}" for c in containers}
        raise unusable(
            self._config,
            f"{field_name(path)} holds {' or '.join(sorted(found)[:2])}, but its spec has the "
            f"parts {sorted(keys, key=str)}",
        )

    def _scalars(
        self,
        field: str,
        values: Sequence[Any],
        kinds: Sequence[Any],
        at_first: float,
        low: float,
        high: float,
    ) -> list[float]:
        """Plain floats, since NumPy's calls would cost more than a small environment's step.

        Only a first step may give None, which stands for `at_first`.
        """
        numbers = []
        for value, kind in zip(values, kinds, strict=True):
            try:
                number = at_first if value is None and kind == _FIRST else _to_float(value)
            except (AttributeError, ValueError, TypeError, OverflowError):
                raise unusable(self._config, f"{field} is {value!r:.80}, not one number") from None
            if not low <= number <= high:
                raise unusable(self._config, f"{field} holds {number}, outside {low:g} to {high:g}")
            numbers.append(number)
        return numbers

    def _array(self, field: str, values: Sequence[Any], spec: Any, dtype: np.dtype) -> np.ndarray:
        try:
            array = np.array(values)
        except ValueError:  # The shapes differ.
            array = np.array(None)
        if array.shape != (len(values), *spec.shape):
            shapes = {np.array(value, object).shape for value in values} - {spec.shape}
            found = shapes.pop() if shapes else "(uneven)"
            raise unusable(self._config, f"{field} has shape {found}, but its spec {spec.shape}")
        if array.dtype != dtype:
            array = self._convert(field, array, dtype)
        if dtype.kind == "f" and np.count_nonzero(np.isfinite(array)) < array.size:
            odd = array[~np.isfinite(array)][0]
            raise unusable(self._config, f"{field} holds {odd}, which is not a finite {dtype}")
        if isinstance(spec, Categories | specs.DiscreteArray):
            self._check_bounds(field, array, spec)
        return array

    def _convert(self, field: str, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Rounds floats to floats, and changes no other value."""
        odd = array.ravel()[:1]
        if array.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                converted = array.astype(dtype)
            if dtype.kind == "f" or not (odd := array[converted != array]).size:
                return converted
        raise unusable(self._config, f"{field} holds {odd.tolist()[0]!r}, which is not {dtype}")

    def _check_bounds(self, field: str, array: np.ndarray, spec: specs.BoundedArray) -> None:
        within = (array >= spec.minimum) & (array <= spec.maximum)
        if not within.all():
            bounds = f"{spec.minimum.min():g} to {spec.maximum.max():g}"
            if spec.maximum.ndim:
                bounds = f"{spec.minimum} to {spec.maximum}"
            raise unusable(self._config, f"{field} holds {array[~within][0]}, outside {bounds}")


def _to_float(value: Any) -> float:
    """Takes an array of one element, but no text."""
    return (value.item() if hasattr(value, "item") else value).__float__()
