"""Atari through ALE's native vector environment."""

from typing import Any

import ale_py
import dm_env
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.score_wraps import SCORE_MODULUS, unwrap
from agent57_acme.environments.spec import Spec

FRAMES_PER_SECOND = 60
_FIRST, _MID, _LAST = (int(kind) for kind in dm_env.StepType)


def make_emulator(game: str, config: EnvConfig, size: int, threads: int) -> AtariVectorEnv:
    """Passes every setting, since several of ALE's defaults are not the paper's."""
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return AtariVectorEnv(
        game,
        size,
        num_threads=min(threads, size),
        max_num_frames_per_episode=config.max_frames,
        repeat_action_probability=config.sticky_actions,
        full_action_space=config.full_action_set,
        autoreset_mode="NextStep",
        img_height=config.frame_size,
        img_width=config.frame_size,
        grayscale=True,
        stack_num=config.frame_stack,
        frameskip=config.action_repeat,
        maxpool=config.action_repeat > 1,
        noop_max=config.max_noops + 1,  # ALE draws below this.
        episodic_life=False,
        life_loss_info=False,
        reward_clipping=False,
        use_fire_reset=False,
    )


class AtariBatch:
    """Emulates in ALE's own threads between `send` and `receive`.

    Where a score counter rolls over, the reward is the true one, and `info` counts the wrap.
    """

    render_fps: float | None = None

    def __init__(self, game: str, config: EnvConfig, size: int, seed: int, threads: int) -> None:
        self._emulator: Any = make_emulator(game, config, size, threads)
        self._seed: int | None = seed
        self._ended = np.zeros(size, bool)
        self._modulus, self._wraps = SCORE_MODULUS.get(game), np.zeros(size, int)
        self.size, self._in_flight = size, False
        self.notes: list[str] = []
        self.spec = Spec(
            specs.Array((config.frame_size, config.frame_size, config.frame_stack), np.uint8),
            specs.DiscreteArray(len(self._emulator.ale.get_action_set())),
        )

    def reset(self) -> dm_env.TimeStep:
        frames, counters = self._emulator.reset(seed=self._seed)
        self._seed = None  # Later episodes continue the random stream.
        self._ended = np.ones(self.size, bool)
        nothing = np.zeros(self.size, bool)
        return self._timestep(frames, nothing, nothing, nothing, counters)

    def send(self, actions: np.ndarray) -> None:
        self._emulator.send(actions)
        self._in_flight = True

    def receive(self) -> dm_env.TimeStep:
        self._in_flight = False
        return self._timestep(*self._emulator.recv())

    def info(self, index: int) -> dict[str, float]:
        return {"score_wraps": float(self._wraps[index])} if self._modulus else {}

    def render(self) -> np.ndarray | None:
        """The vector environment keeps its screens to itself; see `MirroredAtariBatch`."""

    def close(self) -> None:
        if self._in_flight:
            self._emulator.recv()
        self._in_flight = False
        self._emulator.ale = None  # ALE's `close` does nothing; its threads end with this object.

    def _timestep(
        self,
        frames: np.ndarray,
        reward: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        counters: dict[str, np.ndarray],
    ) -> dm_env.TimeStep:
        first, self._ended = self._ended, terminated | truncated
        self._follow(first, reward, counters)
        if self._modulus:
            reward, wrapped = unwrap(reward, self._modulus)
            self._wraps = np.where(first, 0, self._wraps + wrapped)
        return dm_env.TimeStep(
            step_type=np.where(first, _FIRST, np.where(self._ended, _LAST, _MID)),
            reward=reward.astype(np.float32),
            discount=(~terminated).astype(np.float32),
            observation=np.stack([*frames.swapaxes(0, 1)], axis=-1),  # Faster than a transpose.
        )

    def _follow(
        self, first: np.ndarray, reward: np.ndarray, counters: dict[str, np.ndarray]
    ) -> None:
        """Shows a subclass each step as ALE gave it."""
