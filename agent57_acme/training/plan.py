"""How a run is fitted to this machine: its devices, and how many actors it has."""

import dataclasses
from collections.abc import Sequence

from agent57_acme.agent.reports import is_actor
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.errors import InputError
from agent57_acme.system import machine


@dataclasses.dataclass(frozen=True)
class Plan:
    config: Config  # With `actor.count` and `actor.environments` filled in.
    learner_on_gpu: bool
    cores: int
    actors_here: int  # On this host.
    evaluators_here: int


def make_plan(config: Config, elsewhere: Sequence[str] = ()) -> Plan:
    """`elsewhere` names the nodes that run on other hosts."""
    learner_on_gpu, cores = _learner_gets_gpu(config), machine.available_cores()
    acting_on_gpu = config.actor.device == "gpu"
    if config.run.launch == "single":
        acting_on_gpu = learner_on_gpu
        actors = 2 if acting_on_gpu else 1  # One batch emulates while the other is on the GPU.
    elif acting_on_gpu:
        actors = min(cores // 4, 4)
    elif learner_on_gpu:
        actors = cores - 3
    else:
        actors = cores // 2
    counts = {
        "actor.count": config.actor.count or max(actors, 1),
        "actor.environments": config.actor.environments or (64 if acting_on_gpu else 16),
    }
    config, actors_elsewhere = replace(config, counts), sum(map(is_actor, elsewhere))
    actors_here = config.actor.count - actors_elsewhere
    evaluators_here = config.evaluation.evaluators - (len(elsewhere) - actors_elsewhere)
    return Plan(config, learner_on_gpu, cores, actors_here, evaluators_here)


def _learner_gets_gpu(config: Config) -> bool:
    """Raises if the settings ask for GPUs that are not there."""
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
