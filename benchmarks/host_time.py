"""The CPU time that `--launch single` itself spends on a step: no emulator, and tiny networks."""

import contextlib
import io
import tempfile
import threading
import time

import dm_env
import numpy as np
from dm_env import specs

from agent57_acme.agent.builder import Builder
from agent57_acme.config import load_config
from agent57_acme.environments.spec import Spec
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.training.plan import make_plan
from agent57_acme.training.single_process import SingleProcessRun
from benchmarks.common import Results

_ENVIRONMENTS, _EPISODE_STEPS = 64, 500
_WARM_UP_TURNS = 1000
_SETTINGS = {
    "env.name": "idle",
    "run": {"launch": "single", "steps": 0, "save_replay": False},
    "actor": {"count": 1, "environments": _ENVIRONMENTS},
    "evaluation": {"evaluators": 0, "final_episodes": 0},
    "network": {"convolutions": [[1, 12, 12]], "mlp": [4], "cell_width": 0}
    | dict.fromkeys(["torso_width", "lstm_width", "head_width"], 4),
    "intrinsic": {"memory_capacity": 16, "transitions": 1}
    | dict.fromkeys(["embedding_width", "classifier_width", "rnd_width"], 4),
    "replay": {"capacity": 50_000, "min_sequences": 64},
}


class IdleBatch:
    """Shows one observation for ever, and ends its episodes at different times."""

    def __init__(self, spec: Spec, size: int) -> None:
        self.spec, self.size, self.turns = spec, size, 0
        rng, blank = np.random.default_rng(0), spec.blank_observation(size)
        observation = rng.integers(256, size=blank.shape).astype(blank.dtype)
        reward, discount = np.ones((2, size), np.float32)
        kinds = np.array([0, *[1] * (_EPISODE_STEPS - 2), 2])
        starts = rng.integers(_EPISODE_STEPS, size=size)
        self._timesteps = [
            dm_env.TimeStep(kinds[(starts + turn) % _EPISODE_STEPS], reward, discount, observation)
            for turn in range(_EPISODE_STEPS)
        ]

    def reset(self) -> dm_env.TimeStep:
        return self._timesteps[0]._replace(step_type=np.zeros(self.size, int))

    def send(self, actions: np.ndarray) -> None:
        self.turns += 1

    def receive(self) -> dm_env.TimeStep:
        return self._timesteps[self.turns % _EPISODE_STEPS]

    def info(self, index: int) -> dict[str, float]:
        return {}

    def close(self) -> None:
        pass


def per_step(preset: str, shape: tuple[int, ...], turns: int) -> Results:
    """Runs the real training loop, with the preset's sequences and its updates for each step.

    The host's time is that of Python's threads. XLA's threads stand for the device.
    """
    full = load_config(preset, {})
    ratio = full.replay.samples_per_insert / full.learner.batch_size
    tiny_batch = {"learner.batch_size": 2, "replay.samples_per_insert": 2 * ratio}
    plan = make_plan(load_config(preset, _SETTINGS | tiny_batch))
    spec = Spec(specs.Array(shape, np.uint8), specs.DiscreteArray(18))
    batch, marks = IdleBatch(spec, _ENVIRONMENTS), dict[int, np.ndarray]()
    start, end = _WARM_UP_TURNS, _WARM_UP_TURNS + turns

    def is_over() -> bool:
        if batch.turns in (start, end) and batch.turns not in marks:
            marks[batch.turns] = _clocks()
        return batch.turns >= end

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        directory, builder = RunDirectory(folder), Builder(plan.config)
        directory.claim(plan.config, spec)
        SingleProcessRun(
            plan, builder, spec, lambda size, seed, threads: batch, directory, is_over
        ).run()
    acting, learning, process = 1e6 * (marks[end] - marks[start]) / (turns * _ENVIRONMENTS)
    return {
        "host_us_per_step": acting + learning,
        "acting_thread_us_per_step": acting,
        "learner_thread_us_per_step": learning,
        "whole_process_us_per_step": process,
    }


def _clocks() -> np.ndarray:
    """Returns the CPU seconds of the acting thread, the learner's thread and the process."""
    (learner,) = (thread for thread in threading.enumerate() if thread.name.startswith("learner"))
    clocks = [time.pthread_getcpuclockid(t.ident or 0) for t in (threading.main_thread(), learner)]
    return np.array([*map(time.clock_gettime, clocks), time.process_time()])
