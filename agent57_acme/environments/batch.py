"""The interface of a batch of environments."""

import contextlib
from typing import Protocol

import dm_env
import numpy as np

from agent57_acme.algorithm.spec import Spec


class EnvironmentBatch(Protocol):
    """Environments in lockstep, with dm_env's semantics and a leading [B] on every field.

    The step after a last step is a first step, whatever the action. A first step has reward 0
    and discount 1.
    """

    spec: Spec
    size: int

    def reset(self) -> dm_env.TimeStep:
        """Starts a new episode in every environment."""

    def send(self, actions: np.ndarray) -> None:
        """Begins a step, which may go on in the background. Actions count from 0."""

    def receive(self) -> dm_env.TimeStep:
        """Finishes the step that `send` began."""

    def info(self, index: int) -> dict[str, float]:
        """Returns numbers about one environment's episode, as of the last step received."""

    def close(self) -> None: ...


class BatchFactory(Protocol):
    def __call__(self, size: int, seed: int, threads: int) -> EnvironmentBatch:
        """Makes `size` environments, with seeds that count up from `seed`."""


def probe_spec(make_batch: BatchFactory) -> Spec:
    """Makes one environment and returns its spec, which its first observation must match."""
    with contextlib.closing(make_batch(size=1, seed=0, threads=1)) as batch:
        batch.reset()
        return batch.spec
