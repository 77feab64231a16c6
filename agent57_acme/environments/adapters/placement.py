"""Decides where an environment written in Python runs: in this process, or in workers."""

import contextlib
import functools
import statistics
import time

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.gymnax_batch import GymnaxBatch, is_gymnax
from agent57_acme.environments.adapters.python_batch import (
    Make,
    PythonBatch,
    SecondInstanceError,
    call_make,
)
from agent57_acme.environments.adapters.vector_group import VectorGroup
from agent57_acme.environments.adapters.worker_batch import WorkerBatch
from agent57_acme.environments.batch import EnvironmentBatch, take_any_step

_SLOW_STEP_SECONDS = 0.7e-3
_TRIAL_STEPS, _TRIAL_SECONDS = 9, 0.2


class PlacedBatches:
    """A `BatchFactory` that follows `env.workers`. Episodes are the same with or without workers.

    Args:
        config: the settings.
        make: returns an environment for a seed.
        spread: whether "auto" spreads a batch over the cores. None leaves that to a timing.
    """

    def __init__(self, config: EnvConfig, make: Make, spread: bool | None = None) -> None:
        self._config, self._spread = config, spread
        self._make_here = functools.partial(make_local_batch, config, make)

    def __call__(self, size: int, seed: int, threads: int) -> EnvironmentBatch:
        workers = self._config.workers
        if workers != "auto":
            return self._make(size, seed, size if workers == "each" else min(workers, size))
        try:
            cores = min(threads, size)
            return self._make(size, seed, cores if cores > 1 and self._gains_from_workers else 0)
        except SecondInstanceError:
            return self._make(size, seed, workers=size)

    def _make(self, size: int, seed: int, workers: int) -> EnvironmentBatch:
        if not workers:
            return self._make_here(size, seed)
        return WorkerBatch(self._config, self._make_here, size, seed, workers)

    @functools.cached_property
    def _gains_from_workers(self) -> bool:
        """Times a few steps of a spare environment, unless it steps as a batch by itself."""
        if self._spread is not None:
            return self._spread
        with contextlib.closing(self._make_here(1, 0)) as batch:
            if not isinstance(batch, PythonBatch) or isinstance(batch.group, VectorGroup):
                return False
            timestep, seconds = batch.reset(), list[float]()
            while len(seconds) < _TRIAL_STEPS and sum(seconds) < _TRIAL_SECONDS:
                began = time.perf_counter()
                timestep = take_any_step(batch, timestep)
                seconds.append(time.perf_counter() - began)
        return statistics.median_high(seconds) > _SLOW_STEP_SECONDS


def make_local_batch(config: EnvConfig, make: Make, size: int, seed: int) -> EnvironmentBatch:
    """Returns a batch in this process, of the kind that `make` calls for."""
    first = call_make(config, make, seed)
    if is_gymnax(first):
        return GymnaxBatch(config, first, size, seed)
    return PythonBatch(config, lambda other: first if other == seed else make(other), size, seed)
