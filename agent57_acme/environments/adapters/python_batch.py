"""A batch of dm_env, Gymnasium or Gymnasium vector environments, stepped in this process."""

import contextlib
import functools
import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dm_env
import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.from_gymnasium import FromGymnasium
from agent57_acme.environments.adapters.group import Group, SeparateEnvironments
from agent57_acme.environments.adapters.translator import Translator
from agent57_acme.environments.adapters.vector_group import VectorGroup
from agent57_acme.environments.reader import TimestepReader
from agent57_acme.environments.spec import unusable
from agent57_acme.errors import InputError

Make = Callable[[int], Any]  # Returns an environment for a seed.

_FIRST, _LAST = int(dm_env.StepType.FIRST), int(dm_env.StepType.LAST)
_made_in_this_process: set[str] = set()  # By name.


class SecondInstanceError(InputError):
    """An environment that this process has made before could not be made again."""


class PythonBatch:
    def __init__(self, config: EnvConfig, make: Make, size: int, seed: int) -> None:
        self._config, self.size = config, size
        with contextlib.ExitStack() as on_failure:
            self.group = _make_group(config, make, size, seed, on_failure)
            # Only an observation shows whether there is a mask or text, so the environments are
            # reset here. The first call of `reset` returns this timestep.
            self._first_steps: list[dm_env.TimeStep] | None = self.group.reset()
            example = getattr(self._first_steps[0], "observation", None)
            self._translator = Translator(self.group, example, config)
            on_failure.pop_all()
        self.spec, self.render_fps = self._translator.spec, self.group.render_fps
        self.notes = self._translator.notes()
        self._reader = TimestepReader(self.spec, config)
        self._actions: list[Any] = []
        self._ended = [True] * size
        self._mask_may_appear = config.action_masks and self.spec.mask_path() is None

    def reset(self) -> dm_env.TimeStep:
        timesteps, self._first_steps = self._first_steps or self.group.reset(), None
        self._ended = [True] * self.size
        return self._read(timesteps)

    def send(self, actions: np.ndarray) -> None:
        self._actions = self._translator.actions.to_native(actions)

    def receive(self) -> dm_env.TimeStep:
        timesteps = self.group.step(self._actions, self._ended, self._translator.any_legal_action)
        if self._mask_may_appear and self.group.mask(0) is not None:
            raise unusable(self._config, "step gives an action mask, so reset must give one too")
        self._mask_may_appear = False
        return self._read(timesteps)

    def info(self, index: int) -> dict[str, float]:
        return dict(numbers_in(self.group.info(index)))

    def render(self) -> Any:
        return self.group.render()

    def close(self) -> None:
        self.group.close()

    def _read(self, timesteps: list[dm_env.TimeStep]) -> dm_env.TimeStep:
        if self._translator.changes_observations:
            translate, mask = self._translator.translate, self.group.mask
            timesteps = [translate(step, mask(n)) for n, step in enumerate(timesteps)]
        stacked = self._reader.read(timesteps)
        kinds = stacked.step_type.tolist()
        if [kind == _FIRST for kind in kinds] != self._ended:
            raise unusable(self._config, "reset must give a first step, and step must not")
        self._ended = [kind == _LAST for kind in kinds]
        return stacked


def numbers_in(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{prefix}{key}/")
        elif isinstance(value, numbers.Real) and math.isfinite(value):
            yield f"{prefix}{key}", float(value)


def with_seed(maker: Callable[..., Any], options: Mapping[str, Any]) -> Make:
    """Returns `maker` as a function of a seed, which it is given only if it has a place for one.

    That is a parameter with `seed` in its name, or else a function's first required one. A
    Gymnasium environment needs none, since its first reset is seeded.
    """
    make = functools.partial(maker, **options)
    try:
        declared = inspect.signature(maker).parameters
    except ValueError:  # Compiled code need not declare its parameters.
        return make
    parameters = [declared[name] for name in declared if name not in options]
    named = [p for p in parameters if p.name == "seed"] or [
        p for p in parameters[:1] if "seed" in p.name
    ]
    if named and named[0].kind != inspect.Parameter.POSITIONAL_ONLY:
        keyword = named[0].name
        return lambda seed: make(**{keyword: seed})
    is_gymnasium_class = isinstance(maker, type) and issubclass(maker, gymnasium.Env)
    needs_one = any(p.default is p.empty and p.kind < p.KEYWORD_ONLY for p in parameters[:1])
    return make if named or (needs_one and not is_gymnasium_class) else lambda seed: make()


def call_make(config: EnvConfig, make: Make, seed: int) -> Any:
    """Returns `make(seed)`, and reports any exception from it as an `InputError`."""
    try:
        environment = make(seed)
    except Exception as error:
        problem = f"making it raised {type(error).__name__}: {error}".rstrip(".")
        if config.name not in _made_in_this_process:
            raise unusable(config, problem) from error
        way_out = "If it allows one instance in a process, set env.workers=each"
        raise SecondInstanceError(*unusable(config, f"{problem}. {way_out}").args) from error
    _made_in_this_process.add(config.name)
    return environment


def _make_group(
    config: EnvConfig, make: Make, size: int, seed: int, on_failure: contextlib.ExitStack
) -> Group:
    made: list[Any] = []
    count = 0
    while count < size:
        environment = call_make(config, make, seed + count)
        if not isinstance(environment, dm_env.Environment | gymnasium.Env | VectorEnv):
            raise unusable(
                config,
                f"making it gave {environment!r:.200}, not a dm_env or Gymnasium environment. "
                "Return one of those, or a gymnax environment with no wrapper. The shimmy package "
                "converts an environment of the old Gym",
            )
        on_failure.callback(environment.close)
        if isinstance(environment, gymnasium.Env):
            environment = FromGymnasium(environment, seed + count, config)
        made.append(environment)
        count += environment.num_envs if isinstance(environment, VectorEnv) else 1
    if isinstance(made[0], VectorEnv):
        return VectorGroup(made, size, seed, config)
    return SeparateEnvironments(made)
