"""Atari with its RAM and colour screen in view, which ALE's vector environment keeps to itself.

The agent still plays the vector environment, so it sees exactly what it sees in training. A plain
emulator with the same seed repeats each game frame by frame, and that one is looked into.
"""

import collections

import ale_py
import numpy as np
from ale_py import roms

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.vector import FRAMES_PER_SECOND, AtariBatch
from agent57_acme.errors import RunFailure

ROOM_ADDRESS = {"montezuma_revenge": 3, "pitfall": 1}  # The byte of RAM that names the room.
_GAMES_PER_THREAD_TO_MIRROR = 8


class Mirror:
    """Repeats one game of a vector environment, given its frame counts."""

    def __init__(self, game: str, config: EnvConfig, seed: int, filmed: bool) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale_py.ALEInterface()
        self.ale.setInt("random_seed", seed)
        self.ale.setFloat("repeat_action_probability", config.sticky_actions)
        self.ale.loadROM(str(roms.get_rom_path(game)))
        self._room_address, self._filmed = ROOM_ADDRESS.get(game), filmed
        self.rooms: set[int] = set()
        self.screens: collections.deque[np.ndarray] = collections.deque(maxlen=2)

    def begin(self, noops: int) -> None:
        """Starts an episode."""
        self.ale.reset_game()
        for _ in range(noops):
            self.ale.act(ale_py.Action.NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self.rooms.clear()
        self.screens.clear()
        self.look()

    def step(self, action: ale_py.Action, frame_number: int) -> int:
        """Holds `action` until `frame_number`, and returns the reward."""
        reward = 0
        for frames_left in range(frame_number - self.ale.getFrameNumber(), 0, -1):
            reward += self.ale.act(action)
            if frames_left <= 2:
                self.look()
        return reward

    def picture(self) -> np.ndarray:  # [H, W, 3]
        """Returns the maximum of two frames, since many games draw objects on every other one."""
        return np.max(self.screens, axis=0)

    def look(self) -> None:
        """Notes the present frame's room and screen."""
        if self._room_address is not None:
            self.rooms.add(int(self.ale.getRAM()[self._room_address]))
        if self._filmed:
            self.screens.append(self.ale.getScreenRGB())


class MirroredAtariBatch(AtariBatch):
    """Adds `rooms` to `info` in the games that have them and, if `filmed`, shows the first game.

    With `sample`, only the last game counts rooms.
    """

    def __init__(
        self,
        game: str,
        config: EnvConfig,
        size: int,
        seed: int,
        threads: int,
        filmed: bool = False,
        sample: bool = False,
    ) -> None:
        super().__init__(game, config, size, seed, threads)
        self._has_rooms = game in ROOM_ADDRESS
        mirrored = [size - 1] if sample else range(size if self._has_rooms else int(filmed))
        self.mirrors = {n: Mirror(game, config, seed + n, filmed and n == 0) for n in mirrored}
        self._action_set = self._emulator.ale.get_action_set()
        self._actions = np.zeros(size, np.int32)
        self.render_fps = FRAMES_PER_SECOND / config.action_repeat if filmed else None

    def send(self, actions: np.ndarray) -> None:
        super().send(actions)
        self._actions = actions.copy()

    def info(self, index: int) -> dict[str, float]:
        counted = self._has_rooms and index in self.mirrors
        rooms = {"rooms": float(len(self.mirrors[index].rooms))} if counted else {}
        return super().info(index) | rooms

    def render(self) -> np.ndarray:
        return self.mirrors[0].picture()

    def _follow(
        self, first: np.ndarray, reward: np.ndarray, counters: dict[str, np.ndarray]
    ) -> None:
        for index, mirror in self.mirrors.items():
            frame_number, earned = int(counters["frame_number"][index]), 0
            if first[index]:
                mirror.begin(noops=frame_number - mirror.ale.getFrameNumber())
            else:
                earned = mirror.step(self._action_set[self._actions[index]], frame_number)
            state = earned, mirror.ale.lives(), mirror.ale.getFrameNumber()
            if state != (reward[index], counters["lives"][index], frame_number):
                raise RunFailure(
                    f"At frame {frame_number}, the emulator that gives rooms and video parted from "
                    f"the game being played (ale-py {ale_py.__version__})."
                )


def training_batch(game: str, config: EnvConfig, size: int, seed: int, threads: int) -> AtariBatch:
    """Counts rooms in the last game, whose ε is the lowest, where one more emulator costs little.

    The mirror runs in the caller's thread, so it would hold up a batch that has many threads.
    """
    if game in ROOM_ADDRESS and size >= _GAMES_PER_THREAD_TO_MIRROR * max(threads, 2):
        return MirroredAtariBatch(game, config, size, seed, threads, sample=True)
    return AtariBatch(game, config, size, seed, threads)
