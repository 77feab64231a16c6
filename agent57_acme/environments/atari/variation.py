"""An Atari game in another mode or difficulty, which ALE's vector environment cannot select.

A plain emulator follows the same protocol here, and its frames are prepared in the same way.
"""

import collections

import dm_env
import numpy as np
import scipy.sparse
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.mirrored import ROOM_ADDRESS, Mirror
from agent57_acme.environments.atari.score_wraps import SCORE_MODULUS, unwrap
from agent57_acme.environments.atari.vector import FRAMES_PER_SECOND


class AtariVariation(dm_env.Environment):
    def __init__(self, game: str, config: EnvConfig, seed: int, filmed: bool = False) -> None:
        self._game, self._config, self._rng = game, config, np.random.default_rng(seed)
        self._console = Mirror(game, config, seed, filmed)
        self._ale = ale = self._console.ale
        for setting, value, available, select in (
            ("env.mode", config.mode, ale.getAvailableModes, ale.setMode),
            ("env.difficulty", config.difficulty, ale.getAvailableDifficulties, ale.setDifficulty),
        ):
            if value >= 0 and value not in available():
                raise ValueError(f"{setting} cannot be {value}. The game has {available()}")
            if value >= 0:
                select(value)
        minimal = not config.full_action_set
        self._actions = ale.getMinimalActionSet() if minimal else ale.getLegalActionSet()
        height, width = ale.getScreenDims()
        self._rows, self._columns = (_area_weights(n, config.frame_size) for n in (height, width))
        self._frames: collections.deque[np.ndarray] = collections.deque(maxlen=config.frame_stack)
        self._wraps, self.render_fps = 0, FRAMES_PER_SECOND / config.action_repeat

    def reset(self) -> dm_env.TimeStep:
        self._console.begin(noops=int(self._rng.integers(self._config.max_noops + 1)))
        blank = np.zeros((self._config.frame_size,) * 2, np.uint8)
        self._frames.extend([blank] * self._config.frame_stack)
        self._wraps = 0
        return dm_env.restart(self._observe([self._ale.getScreenGrayscale()]))

    def step(self, action: int) -> dm_env.TimeStep:
        reward, screens = 0, []
        for frames_left in range(self._config.action_repeat, 0, -1):
            reward += self._ale.act(self._actions[action])
            terminated = self._ale.game_over(with_truncation=False)
            ended = terminated or self._ale.getEpisodeFrameNumber() >= self._config.max_frames
            if frames_left <= 2 or ended:
                screens.append(self._ale.getScreenGrayscale())
                self._console.look()
            if ended:
                break
        if modulus := SCORE_MODULUS.get(self._game):
            true_reward, wrapped = unwrap(np.array(reward), modulus)
            reward, self._wraps = int(true_reward), self._wraps + int(wrapped)
        kind = dm_env.StepType.LAST if ended else dm_env.StepType.MID
        return dm_env.TimeStep(kind, reward, float(not terminated), self._observe(screens))

    def get_info(self) -> dict[str, float]:
        info = {"score_wraps": float(self._wraps)} if self._game in SCORE_MODULUS else {}
        return info | ({"rooms": len(self._console.rooms)} if self._game in ROOM_ADDRESS else {})

    def render(self) -> np.ndarray:
        return self._console.picture()

    def observation_spec(self) -> specs.Array:
        side = self._config.frame_size
        return specs.Array((side, side, self._config.frame_stack), np.uint8)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(self._actions))

    def _observe(self, screens: list[np.ndarray]) -> np.ndarray:
        screen = np.max(screens, axis=0).astype(np.float32)
        self._frames.append(np.rint((self._columns @ (self._rows @ screen).T).T).astype(np.uint8))
        return np.stack(self._frames, axis=-1)


def _area_weights(before: int, after: int) -> scipy.sparse.csr_array:  # [after, before]
    """Returns the share of each new pixel that each old pixel covers, along one axis."""
    edges, old = np.linspace(0, before, after + 1)[:, None], np.arange(before)
    overlap = np.minimum(edges[1:], old + 1) - np.maximum(edges[:-1], old)
    return scipy.sparse.csr_array((overlap.clip(0) * after / before).astype(np.float32))
