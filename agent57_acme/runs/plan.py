"""Fits a run to this machine: its devices, and how many actors and threads."""

import dataclasses
from collections.abc import Sequence

from agent57_acme import machine
from agent57_acme.agent.protocols import is_actor
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.errors import InputError


@dataclasses.dataclass(frozen=True)
class Plan:
    config: Config  # With the actors and their environments counted.
    learner_on_gpu: bool
    cores: int
    actors_here: int  # On this host.
    evaluators_here: int

    @property
    def actor_threads(self) -> int:
        """Emulator threads of one actor. A lone process lets every batch use every core."""
        if self.config.run.launch == "single":
            return self.cores
        on_gpu = self.config.actor.device == "gpu"
        return max(self.cores // max(self.actors_here, 1), 1) if on_gpu else 1

    @property
    def learner_threads(self) -> int:
        """All but the actors' cores, and one more, since the replay ratio idles the actors."""
        return max(min(self.cores - self.actors_here + 1, self.cores), 1)


def make_plan(config: Config, elsewhere: Sequence[str] = ()) -> Plan:
    """`elsewhere` names the nodes that run on other hosts."""
    learner_on_gpu = _check_devices(config)
    cores, single = machine.available_cores(), config.run.launch == "single"
    acting_on_gpu = learner_on_gpu if single else config.actor.device == "gpu"
    if single:
        actors = 2 if learner_on_gpu else 1  # One batch emulates while the other is on the GPU.
    elif acting_on_gpu:
        actors = min(max(cores // 4, 1), 4)
    else:
        actors = max(cores - 3 if learner_on_gpu else cores // 2, 1)
    counts = {
        "actor.count": config.actor.count or actors,
        "actor.environments": config.actor.environments or (64 if acting_on_gpu else 16),
    }
    remote_actors = sum(map(is_actor, elsewhere))
    evaluators_here = config.evaluation.evaluators - (len(elsewhere) - remote_actors)
    actors_here = counts["actor.count"] - remote_actors
    return Plan(replace(config, counts), learner_on_gpu, cores, actors_here, evaluators_here)


def _check_devices(config: Config) -> bool:
    """Returns whether the learner gets a GPU."""
    devices = {"learner.device": config.learner.device, "actor.device": config.actor.device}
    if set(devices.values()) == {"cpu"}:
        return False
    gpus = machine.count_gpus() if config.run.launch == "single" else machine.count_gpus_elsewhere()
    for setting, device in devices.items():
        if device == "gpu":
            machine.require_gpu(setting, gpus)
    on_gpu = gpus > 0 and config.learner.device != "cpu"
    if on_gpu and gpus < config.learner.devices:
        raise InputError(f"learner.devices is {config.learner.devices}, but JAX sees {gpus} GPUs.")
    return on_gpu
