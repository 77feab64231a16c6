"""The environments behind a Python batch, before their steps are translated, checked or stacked."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import dm_env

from agent57_acme.environments.spec import MASK_NAMES
from agent57_acme.environments.steps import Tree

AnyLegalAction = Callable[[Tree, Any], Any]  # Of an observation and the mask given with it.


class Group(Protocol):
    observation_spec: Tree
    action_spec: Tree
    is_minigrid: bool
    render_fps: float | None  # None if it cannot render, and 0 if it has no pace of its own.

    def reset(self) -> list[dm_env.TimeStep]: ...

    def step(
        self, actions: Sequence[Any], ended: Sequence[bool], any_legal_action: AnyLegalAction
    ) -> list[dm_env.TimeStep]:
        """Starts a new episode in the environments that have `ended`, and steps the others."""

    def info(self, index: int) -> Mapping[Any, Any]: ...

    def mask(self, index: int) -> Any:
        """Returns the action mask that `info` or `action_masks()` gives, or None."""

    def render(self) -> Any:
        """Draws the first environment."""

    def close(self) -> None: ...


class SeparateEnvironments:
    """Steps dm_env environments one after another."""

    def __init__(self, environments: Sequence[dm_env.Environment]) -> None:
        self.environments, first = environments, environments[0]
        self.observation_spec, self.action_spec = first.observation_spec(), first.action_spec()
        self.is_minigrid = getattr(first, "is_minigrid", False)
        self.render_fps = getattr(first, "render_fps", 0.0 if hasattr(first, "render") else None)

    def reset(self) -> list[dm_env.TimeStep]:
        return [environment.reset() for environment in self.environments]

    def step(
        self, actions: Sequence[Any], ended: Sequence[bool], any_legal_action: AnyLegalAction
    ) -> list[dm_env.TimeStep]:
        return [
            environment.reset() if over else environment.step(action)
            for environment, over, action in zip(self.environments, ended, actions, strict=True)
        ]

    def info(self, index: int) -> Mapping[Any, Any]:
        """Asks `get_info`, as Acme's observers do."""
        return getattr(self.environments[index], "get_info", dict)() or {}

    def mask(self, index: int) -> Any:
        found = getattr(self.environments[index], "action_masks", None)
        if found is None:
            return mask_in(self.info(index))
        return found() if callable(found) else found

    def render(self) -> Any:
        return self.environments[0].render()

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # Closes them all, even if one raises.
            for environment in self.environments:
                stack.callback(environment.close)


def mask_in(info: Mapping[Any, Any]) -> Any:
    return next((info[name] for name in MASK_NAMES if name in info), None)
