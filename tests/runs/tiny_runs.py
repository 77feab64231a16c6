"""Trains the smallest runs that use every part, in this process."""

import contextlib
import io
import json
import shutil
from pathlib import Path

import dm_env
import numpy as np
from dm_env import specs

import agent57_acme as a57

STORED = Path(__file__).parents[1] / "data/runs"

# The sizes of the stored runs. Replay is full early on, so its shape never depends on the budget.
TINY = {
    "env.options": {"side": 3, "max_steps": 5},
    "network.mlp": [4],
    "network.torso_width": 4,
    "network.lstm_width": 4,
    "network.head_width": 4,
    "arms.count": 4,
    "replay.capacity": 200,
    "evaluation.episodes": 4,
    "evaluation.final_episodes": 4,
}


def train_tiny(run_dir, overrides=None, env="random_coin", steps=200, config="debug", **options):
    return a57.train(env, config, run_dir, steps, overrides=TINY | (overrides or {}), **options)


def copy_of(run, path):
    return a57.Run(Path(shutil.copytree(run, path)))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def newest_checkpoint(run):
    return max(Path(run, "checkpoints").glob("[0-9]" * 8))


def saved_progress(run):
    return json.loads((newest_checkpoint(run) / "progress.json").read_text())


def flip_bit(path, bit):
    data = bytearray(path.read_bytes())
    data[bit // 8 % len(data)] ^= 1 << bit % 8
    path.write_bytes(data)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@contextlib.contextmanager
def output():
    """Yields a stream that takes both stdout and stderr."""
    stream = io.StringIO()
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        yield stream


class Lever(dm_env.Environment):
    """One step, which pays the number of the action taken."""

    def __init__(self, seed, actions=4, shape=(4,), dtype=np.float32, **unused):
        self._actions, self._view = actions, np.ones(shape, dtype)

    def reset(self):
        return dm_env.restart(self._view)

    def step(self, action):
        return dm_env.termination(float(action), self._view)

    def observation_spec(self):
        return specs.Array(self._view.shape, self._view.dtype)

    def action_spec(self):
        return specs.DiscreteArray(self._actions)
