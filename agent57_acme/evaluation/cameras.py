"""The environments of an evaluation, with a view of the first where a video needs one."""

import functools
import os
from typing import Protocol

import dm_env
import gymnasium
import jax
import numpy as np
from dm_env import specs

from agent57_acme.algorithm.spec import Categories, Frames, unusable
from agent57_acme.config import Config
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.batch import BatchFactory, EnvironmentBatch
from agent57_acme.environments.games import is_atari
from agent57_acme.environments.mirrored_atari import MirroredAtariBatch
from agent57_acme.environments.python_batch import PythonBatch
from agent57_acme.environments.registry import batch_factory
from agent57_acme.environments.suites import make_gymnasium

_STEPS_PER_SECOND = 10.0  # For an environment with no pace of its own.


class FilmedBatch(EnvironmentBatch, Protocol):
    steps_per_second: float

    def picture(self) -> np.ndarray:  # [H, W, 3] bytes.
        """Returns the first environment, as of the last step received."""


def plain_batches(config: Config) -> BatchFactory:
    """Returns training's environments, except that on Atari they also count rooms."""
    if is_atari(config.env.name):
        return functools.partial(MirroredAtariBatch, config.env.name, config.env)
    return batch_factory(config.env)


def filmed_batch(config: Config, size: int, seed: int, threads: int) -> FilmedBatch:
    """Returns environments that play as `plain_batches` do. Raises if nothing can be shown."""
    if is_atari(config.env.name):
        return MirroredAtariBatch(config.env.name, config.env, size, seed, threads, filmed=True)
    if config.env.name.startswith("gym:"):
        return _RenderedBatch(config.env, size, seed, threads)
    return _ObservedBatch(batch_factory(config.env)(size, seed, threads), config.env)


class _RenderedBatch(PythonBatch):
    """Shows what Gymnasium's `render` draws."""

    def __init__(self, config: EnvConfig, size: int, seed: int, threads: int) -> None:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Else pygame looks for a display.
        made: list[gymnasium.Env] = []

        def make(seed: int) -> gymnasium.Env:
            options = config.options | ({} if made else {"render_mode": "rgb_array"})
            made.append(make_gymnasium(config.name.removeprefix("gym:"), seed, **options))
            return made[-1]

        super().__init__(config, make, size, seed, threads)
        self._config, self._filmed = config, made[0]
        self.steps_per_second = float(self._filmed.metadata.get("render_fps") or _STEPS_PER_SECOND)

    def picture(self) -> np.ndarray:
        try:
            picture = np.asarray(self._filmed.render())
        except Exception as error:
            problem = f"--video needs `render`, which raised {type(error).__name__}: {error}"
            raise unusable(self._config, problem) from error
        if not _is_image(picture.shape):
            raise unusable(self._config, "--video needs `render` to give an image")
        return to_colour(picture)


class _ObservedBatch:
    """Shows the first image in the observation."""

    steps_per_second = _STEPS_PER_SECOND

    def __init__(self, batch: EnvironmentBatch, config: EnvConfig) -> None:
        self._batch, self.spec, self.size = batch, batch.spec, batch.size
        shown = list(map(_can_be_shown, jax.tree.leaves(batch.spec.observations)))
        if not any(shown):
            batch.close()
            raise unusable(config, "--video needs Atari, a gym:ID or an image in the observation")
        self._part = shown.index(True)

    def reset(self) -> dm_env.TimeStep:
        self._latest = self._batch.reset()
        return self._latest

    def send(self, actions: np.ndarray) -> None:
        self._batch.send(actions)

    def receive(self) -> dm_env.TimeStep:
        self._latest = self._batch.receive()
        return self._latest

    def info(self, index: int) -> dict[str, float]:
        return self._batch.info(index)

    def close(self) -> None:
        self._batch.close()

    def picture(self) -> np.ndarray:
        return to_colour(jax.tree.leaves(self._latest.observation)[self._part][0])


def to_colour(image: np.ndarray) -> np.ndarray:  # [H, W] or [H, W, C] -> [H, W, 3]
    """Bytes stay as they are. Other numbers span black to white over 0 to 1, or a wider range."""
    if image.dtype != np.uint8:
        low, high = min(float(image.min()), 0), max(float(image.max()), 1)
        image = np.round(255 * (image - low) / (high - low)).astype(np.uint8)
    image = np.atleast_3d(image)[..., :3]
    if image.shape[-1] == 1:
        return image.repeat(3, axis=-1)
    return np.pad(image, [(0, 0), (0, 0), (0, 3 - image.shape[-1])])


def _can_be_shown(part: specs.Array) -> bool:
    return _is_image(part.shape) and not isinstance(part, Categories | Frames)


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) in (2, 3) and min(shape[:2]) > 1
