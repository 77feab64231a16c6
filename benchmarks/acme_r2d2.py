"""Acme's own distributed R2D2, at the sizes and replay ratio of our `r2d2` preset.

Both play through the same emulator. Acme's network gets the 512-unit layer after the
convolutions that the paper has, without which its LSTM would be larger than ours.
"""

import functools
import logging
import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path
from typing import Any

import acme
import dm_env
import haiku as hk
import jax
import launchpad as lp
import psutil
from acme import wrappers
from acme.agents.jax import r2d2
from acme.jax import networks as acme_networks
from acme.jax.networks import duelling, embedding

from agent57_acme import make_environment
from agent57_acme.config import Config, load_config
from agent57_acme.config.schema import NetworkConfig
from agent57_acme.system import machine
from benchmarks.common import Results

_PATIENCE_SECONDS = 1200  # Its static unroll takes minutes to compile.


class TimedEnvironment(wrappers.EnvironmentWrapper):
    """Notes the time of every hundredth step in a file."""

    def __init__(self, config: Config, log: Path) -> None:
        super().__init__(wrappers.SinglePrecisionWrapper(make_environment(config.env.name, config)))
        self._log, self._steps = log, 0

    def step(self, action: Any) -> dm_env.TimeStep:
        self._steps += 1
        if self._steps % 100 == 0:
            with self._log.open("a") as file:
                file.write(f"{time.time()}\n")
        return super().step(action)


class Network(acme_networks.R2D2AtariNetwork):
    def __init__(self, spec: Any, config: NetworkConfig) -> None:
        actions = spec.actions.num_values
        super().__init__(actions)
        if len(spec.observations.observation.shape) == 3:
            encoder = [lambda x: x / 255, acme_networks.AtariTorso()]
        else:
            encoder = [hk.nets.MLP(config.mlp, activate_final=True)]
        layers = [*encoder, hk.Linear(config.torso_width), jax.nn.relu]
        self._embed = embedding.OAREmbedding(hk.Sequential(layers), actions)
        self._core = hk.LSTM(config.lstm_width)
        self._duelling_head = duelling.DuellingMLP(actions, hidden_sizes=[config.head_width])


def make_networks(config: Config, spec: Any) -> Any:
    network = functools.partial(Network, spec, config.network)
    return r2d2.make_networks(
        spec,
        forward_fn=lambda x, state: network()(x, state),
        initial_state_fn=lambda batch=None: network().initial_state(batch),
        unroll_fn=lambda x, state: network().unroll(x, state),
        batch_size=config.learner.batch_size,
    )


def settings_like(config: Config) -> r2d2.R2D2Config:
    replay, batch_size = config.replay, config.learner.batch_size
    tolerance = 2 * batch_size / (replay.samples_per_insert * replay.min_sequences)
    return r2d2.R2D2Config(
        burn_in_length=replay.burn_in_length,
        trace_length=replay.sequence_length - replay.burn_in_length - 1,
        sequence_period=replay.block_length,
        samples_per_insert=replay.samples_per_insert,
        samples_per_insert_tolerance_rate=tolerance,
        min_replay_size=replay.min_sequences,
        max_replay_size=replay.max_sequences,
        batch_size=batch_size,
        prefetch_size=1,
        num_parallel_calls=1,
    )


def _make_networks(config: Config, output: Path, spec: Any) -> Any:
    logging.getLogger().addHandler(logging.FileHandler(output))  # Launchpad buffers stderr.
    machine.prepare_process("cpu", machine.available_cores())  # The same allocator and cache.
    return make_networks(config, spec)


def _make_environment(config: Config, log: Path, evaluation: bool) -> dm_env.Environment:
    return wrappers.ObservationActionRewardWrapper(TimedEnvironment(config, log))


def _launch(config: Config, folder: Path) -> None:
    os.setsid()
    os.chdir(Path(__file__).parent.parent)  # Nodes import this module from the current directory.
    descriptor = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    factory = functools.partial(_make_environment, config, folder / "steps")
    agent = r2d2.DistributedR2D2FromConfig(
        environment_factory=factory,
        environment_spec=acme.make_environment_spec(factory(False)),
        network_factory=functools.partial(_make_networks, config, folder / "output"),
        config=settings_like(config),
        seed=0,
        num_actors=config.actor.count,
        workdir=str(folder),
        log_to_bigtable=False,
        evaluator_factories=[],
    )
    lp.launch(
        agent.build(), lp.LaunchType.LOCAL_MULTI_PROCESSING, terminal="current_terminal"
    ).wait()


def distributed_r2d2(game: str, settings: dict[str, Any], seconds: float) -> Results:
    """Times the actors' steps, once the learner has made its first updates."""
    config = load_config("r2d2", {**settings, "env.name": game})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        launcher: Any = multiprocessing.get_context("spawn").Process(
            target=_launch, args=(config, folder)
        )
        launcher.start()
        try:
            _wait_for_learning(folder / "output")
            time.sleep(seconds / 4)
            began = time.time()
            time.sleep(seconds)
            times = [t for t in map(float, (folder / "steps").read_text().split()) if t >= began]
        finally:
            for process in psutil.Process(launcher.pid).children(recursive=True):
                process.send_signal(signal.SIGKILL)
            launcher.kill()
    return {"steps_per_second": 100 * len(times) / seconds}


def _wait_for_learning(output: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (output.exists() and "Learner Steps" in output.read_text(errors="replace")):
        if time.monotonic() > deadline or (output.exists() and "Traceback" in output.read_text()):
            raise RuntimeError(f"Acme's R2D2 did not learn:\n{output.read_text()[-3000:]}")
        time.sleep(1)
