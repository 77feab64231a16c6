"""Stacks timesteps into checked arrays, so that nothing malformed reaches a network or replay."""

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import jax
import numpy as np
from dm_env import specs

from agent57_acme.algorithm.spec import Categories, Path, Spec, field_name, parts_by_path, unusable
from agent57_acme.config.schema import EnvConfig

MAX_REWARD = 1e15  # Squared errors stay within float32.
_REWARD = specs.BoundedArray((), np.float64, -MAX_REWARD, MAX_REWARD)
_DISCOUNT = specs.BoundedArray((), np.float32, 0, 1)


class TimestepReader:
    def __init__(self, spec: Spec, config: EnvConfig) -> None:
        self._config, self._structure = config, jax.tree.structure(spec.observations)
        parts = parts_by_path(spec.observations)
        self._parts = [
            (path, field_name(path), part, jax.dtypes.canonicalize_dtype(part.dtype))
            for path, part in parts.items()
        ]
        self._keys: dict[Path, set[Any]] = {}  # Of each container, outermost first.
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
        arrays = [self._array(field, values[path], *rest) for path, field, *rest in self._parts]
        return dm_env.TimeStep(
            step_type=np.array(kinds, np.int32),
            reward=self._scalars("reward", rewards, 0.0, _REWARD),
            discount=self._scalars("discount", discounts, 1.0, _DISCOUNT),
            observation=self._structure.unflatten(arrays),
        )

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
        self, field: str, values: Sequence[Any], default: float, spec: specs.BoundedArray
    ) -> np.ndarray:
        values = [default if value is None else value for value in values]
        try:
            array = np.array(values, spec.dtype).reshape(len(values))
        except (ValueError, TypeError, OverflowError):
            if len(values) == 1:
                problem = f"{field} is {values[0]!r:.80}, not one number"
                raise unusable(self._config, problem) from None
            array = np.concatenate([self._scalars(field, [x], default, spec) for x in values])
        self._check_bounds(field, array, spec)
        return array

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
        if dtype.kind == "f" and not np.isfinite(array).all():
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
