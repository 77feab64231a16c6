"""The interface of a batch of environments."""

import contextlib
import traceback
from typing import Any, NamedTuple, Protocol

import dm_env
import jax
import numpy as np
from dm_env import specs

from agent57_acme.environments.spec import CODE_LIMIT, Categories, Spec, field_name, parts_by_path
from agent57_acme.errors import InputError, RunFailure


class EnvironmentBatch(Protocol):
    """Environments in lockstep, with dm_env's semantics and a leading [B] on every field.

    The step after a last step is a first step, whatever the action. A first step has reward 0
    and discount 1.
    """

    spec: Spec
    size: int
    notes: list[str]  # Sentences on what the agent gets in another form, or not at all.

    @property
    def render_fps(self) -> float | None:
        """None if the batch cannot render, and 0 if it has no pace of its own."""

    def reset(self) -> dm_env.TimeStep:
        """Starts a new episode in every environment."""

    def send(self, actions: np.ndarray) -> None:
        """Begins a step, which may go on in the background. Actions count from 0."""

    def receive(self) -> dm_env.TimeStep:
        """Finishes the step that `send` began."""

    def info(self, index: int) -> dict[str, float]:
        """Returns numbers about one environment's episode, as of the last step received."""

    def render(self) -> Any:
        """Draws the first environment. Do not call it between `send` and `receive`."""

    def close(self) -> None: ...


class BatchFactory(Protocol):
    def __call__(self, size: int, seed: int, threads: int) -> EnvironmentBatch:
        """Makes `size` environments, with seeds that count up from `seed`."""


class Probe(NamedTuple):
    spec: Spec
    notes: list[str]  # For the start of a run: what is left out, changed or doubtful.


def probe(make_batch: BatchFactory) -> Probe:
    """Makes one environment and takes a step in it. Raises `InputError` if any of that fails."""
    try:
        with contextlib.closing(make_batch(size=1, seed=0, threads=1)) as batch:
            first = batch.reset()
            take_any_step(batch, first)
    except InputError:
        raise
    except RunFailure as stall:  # Its message names the call and the place.
        raise InputError(str(stall)) from stall
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(
            f"The environment failed on its first reset or step, at {place.filename}:"
            f"{place.lineno}, with {type(error).__name__}: {error}"
        ) from error
    notes = list(batch.notes)
    if mask := batch.spec.mask_path():
        notes.append(f"Only the actions that {field_name(mask)} allows are taken.")
    return Probe(batch.spec, notes + _doubts_about_bytes(batch.spec, first))


def take_any_step(batch: EnvironmentBatch, latest: dm_env.TimeStep) -> dm_env.TimeStep:
    """Takes the first legal action in each environment."""
    legal = batch.spec.legal_actions(latest.observation)
    batch.send(np.zeros(batch.size, np.int32) if legal is None else legal.argmax(axis=-1))
    return batch.receive()


def _doubts_about_bytes(spec: Spec, first: dm_env.TimeStep) -> list[str]:
    parts = zip(
        parts_by_path(spec.observations).items(), jax.tree.leaves(first.observation), strict=True
    )
    return [
        f"{field_name(path)} starts with no value above {values.max()}, but as bytes it is divided "
        "by 255. If these are codes, give their number in env.categories."
        for (path, part), values in parts
        if part.dtype == np.uint8 and not isinstance(part, Categories | specs.DiscreteArray)
        if 0 < values.max() < CODE_LIMIT
    ]
