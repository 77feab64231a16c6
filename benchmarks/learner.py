"""The learner's update, beside plain Haiku unrolls of the same loss."""

import itertools
from typing import Any

import jax
import numpy as np

from agent57_acme.agent.learner import Learner
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.replay.prefetch import PrefetchingSource
from agent57_acme.replay.protocols import Sample
from benchmarks.common import Results, measure, networks_for, random_sequences
from benchmarks.plain import PlainQNetworks


class ReadySource:
    """One batch that is already on the device."""

    def __init__(self, sample: Sample) -> None:
        self._sample = jax.device_put(sample)

    def sample(self) -> Sample:
        return self._sample

    def update_priorities(self, keys: Any, priorities: Any) -> None:
        pass


def time_updates(networks: Networks, seconds: float, from_host: bool = False) -> Results:
    config = networks.config
    batch, length = config.learner.batch_size, config.replay.sequence_length
    sample = Sample(random_sequences(networks, batch, length), np.ones(batch, np.float32), 0)
    source: Any = (
        PrefetchingSource(itertools.repeat(sample), lambda keys, priorities: None, devices=1)
        if from_host
        else ReadySource(sample)
    )
    learner = Learner(networks, jax.random.PRNGKey(0), source)

    def update() -> None:
        while not learner.learn():
            pass

    update()
    update()
    timing = measure(update, seconds, wait=learner.take_report)
    if from_host:
        source.close()
    return {
        "batch": f"{batch} x {length}",
        "ms_per_update": 1e3 * timing.wall / timing.calls,
        "transitions_per_cpu_second": timing.calls * batch * length / timing.cpu,
    }


def against_plain(presets: str, overrides: dict[str, Any], seconds: float) -> Results:
    """Ours takes its batches from the host; the baselines find theirs on the device."""
    networks = networks_for("ms_pacman", presets, overrides)
    results = {
        "batch_ready": time_updates(networks, seconds),
        "batch_from_host": time_updates(networks, seconds, from_host=True),
    }
    for name, batch_apply in (("plain_unroll", False), ("plain_with_batch_apply", True)):
        plain = Networks(networks.spec, networks.config)
        plain.q = PlainQNetworks(networks.spec, networks.config, batch_apply)
        timing = results[name] = time_updates(plain, seconds)
        timing["our_speedup"] = (
            timing["ms_per_update"] / results["batch_from_host"]["ms_per_update"]
        )
    return results


def alone(presets: str, overrides: dict[str, Any], seconds: float) -> Results:
    return time_updates(networks_for("ms_pacman", presets, overrides), seconds)
