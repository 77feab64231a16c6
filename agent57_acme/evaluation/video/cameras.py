"""The environments of an evaluation, with a view of the first where a video needs one."""

import functools
import os

import dm_env
import jax
import numpy as np
from dm_env import specs

from agent57_acme.config import Config
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.games import is_atari, is_variation
from agent57_acme.environments.atari.mirrored import MirroredAtariBatch
from agent57_acme.environments.batch import BatchFactory, EnvironmentBatch
from agent57_acme.environments.registry import batch_factory, variation_batches
from agent57_acme.environments.spec import Categories, Frames, unusable

_STEPS_PER_SECOND = 10.0  # For an environment with no pace of its own.
_NOTHING_TO_SHOW = "--video needs Atari, a `render` that gives an image, or an image to observe"


def evaluation_batches(env: EnvConfig, filmed: bool = False) -> BatchFactory:
    """Returns training's environments, except that on Atari they all count rooms."""
    if is_atari(env.name) and is_variation(env):
        return variation_batches(env.name, env, filmed)
    if is_atari(env.name):
        return functools.partial(MirroredAtariBatch, env.name, env, filmed=filmed)
    drawing = {"render_mode": "rgb_array"} if filmed and env.name.startswith("gym:") else {}
    return batch_factory(env.model_copy(update={"options": env.options | drawing}))


def filmed_batch(config: Config, size: int, seed: int, threads: int) -> "FilmedBatch":
    """Raises if there is nothing to show."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Else pygame looks for a display.
    make_batch = evaluation_batches(config.env, filmed=True)
    return FilmedBatch(make_batch(size, seed, threads), config.env)


class FilmedBatch:
    """Shows what the first environment renders, or else the first image in its observation."""

    def __init__(self, batch: EnvironmentBatch, config: EnvConfig) -> None:
        self._batch, self._config = batch, config
        self.spec, self.size, self.notes = batch.spec, batch.size, batch.notes
        self.send, self.info, self.close = batch.send, batch.info, batch.close
        self.render, self.render_fps = batch.render, batch.render_fps
        self.steps_per_second = batch.render_fps or _STEPS_PER_SECOND
        parts = enumerate(jax.tree.leaves(batch.spec.observations))
        self._image_part = next((index for index, part in parts if _can_be_shown(part)), None)
        if batch.render_fps is None and self._image_part is None:
            batch.close()
            raise unusable(config, _NOTHING_TO_SHOW)
        self._in_episode = True

    def reset(self) -> dm_env.TimeStep:
        self._in_episode = True
        return self._take_picture(self._batch.reset())

    def receive(self) -> dm_env.TimeStep:
        return self._take_picture(self._batch.receive())

    def picture(self) -> np.ndarray:  # [H, W, 3] bytes.
        """Returns the latest step of the episode that `reset` began, even during the next step."""
        return self._picture

    def _take_picture(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if self._in_episode:
            self._picture = to_colour(self._find_image(timestep))
            self._in_episode = not timestep.last()[0]
        return timestep

    def _find_image(self, timestep: dm_env.TimeStep) -> np.ndarray:
        try:
            image = np.array(None if self.render_fps is None else self._batch.render())
        except Exception as error:
            problem = f"--video needs `render`, which raised {type(error).__name__}: {error}"
            raise unusable(self._config, problem) from error
        if _is_image(image.shape):
            return image
        if self._image_part is None:
            raise unusable(self._config, _NOTHING_TO_SHOW)
        return jax.tree.leaves(timestep.observation)[self._image_part][0]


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
