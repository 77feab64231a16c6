"""A batch whose environments are shared out among worker processes."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import cloudpickle
import dm_env
import jax
import numpy as np

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.workers import Workers
from agent57_acme.environments.batch import EnvironmentBatch

MakeShare = Callable[[int, int], EnvironmentBatch]  # Takes a size and a seed.
_Reply = tuple[list[np.ndarray], list[dict[str, float]]]  # A timestep's arrays, and the infos.


class WorkerBatch:
    """Plays exactly as `make_share(size, seed)` would. Workers step from `send` until `receive`."""

    def __init__(
        self, config: EnvConfig, make_share: MakeShare, size: int, seed: int, workers: int
    ) -> None:
        self.size, self._shares = size, np.array_split(np.arange(size), workers)
        makers = [
            functools.partial(_Share, make_share, len(share), seed + int(share[0]))
            for share in self._shares
        ]
        label = f"Environment '{config.name}'"
        self._workers = Workers(label, makers, preload="agent57_acme.environments.registry")
        try:
            self._call_all("describe")
            self.spec, self.notes, self.render_fps = cloudpickle.loads(self._results()[0])
        except BaseException:
            self.close()
            raise
        self._structure = jax.tree.structure(dm_env.TimeStep(0, 0, 0, self.spec.observations))
        self._infos: list[dict[str, float]] = []

    def reset(self) -> dm_env.TimeStep:
        self._call_all("reset")
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        for worker, share in enumerate(self._shares):
            self._workers.call(worker, "step", actions[share].tolist())

    def receive(self) -> dm_env.TimeStep:
        arrays, infos = zip(*self._results(), strict=True)
        self._infos = list(itertools.chain(*infos))
        return jax.tree.unflatten(self._structure, map(np.concatenate, zip(*arrays, strict=True)))

    def info(self, index: int) -> dict[str, float]:
        return self._infos[index]

    def render(self) -> Any:
        self._workers.call(0, "render")
        return self._workers.result(0)

    def close(self) -> None:
        self._workers.close()

    def _call_all(self, method: str) -> None:
        for worker in range(len(self._shares)):
            self._workers.call(worker, method)

    def _results(self) -> list[Any]:
        return [self._workers.result(worker) for worker in range(len(self._shares))]


class _Share:
    """The part of the batch in one worker."""

    def __init__(self, make_share: MakeShare, size: int, seed: int) -> None:
        self._batch = make_share(size, seed)
        self.render, self.close = self._batch.render, self._batch.close

    def describe(self) -> bytes:
        """A spec may hold a named tuple from a notebook, which plain pickle could not send."""
        return cloudpickle.dumps((self._batch.spec, self._batch.notes, self._batch.render_fps))

    def reset(self) -> _Reply:
        return self._reply(self._batch.reset())

    def step(self, actions: list[int]) -> _Reply:
        self._batch.send(np.array(actions, np.int32))
        return self._reply(self._batch.receive())

    def _reply(self, timestep: dm_env.TimeStep) -> _Reply:
        """Infos travel with every step, since they may be asked for during the next one."""
        return jax.tree.leaves(timestep), list(map(self._batch.info, range(self._batch.size)))
