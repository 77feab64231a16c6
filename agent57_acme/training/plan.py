"""How a run is fitted to this machine. Its launch type makes the choices."""

import dataclasses
from collections.abc import Callable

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


def with_actor_defaults(config: Config, actors: int, acting_on_gpu: bool) -> Config:
    """Fills in `actor.count` and `actor.environments` where they are left at 0."""
    counts = {
        "actor.count": config.actor.count or actors,
        "actor.environments": config.actor.environments or (64 if acting_on_gpu else 16),
    }
    return replace(config, counts)


def learner_gets_gpu(config: Config, count_gpus: Callable[[], int]) -> bool:
    """Raises if the settings ask for GPUs that are not there."""
    devices = {"learner.device": config.learner.device, "actor.device": config.actor.device}
    if set(devices.values()) == {"cpu"}:
        return False
    gpus = count_gpus()
    for setting, device in devices.items():
        if device == "gpu":
            machine.require_gpu(setting, gpus)
    on_gpu = gpus > 0 and config.learner.device != "cpu"
    if on_gpu and gpus < config.learner.devices:
        raise InputError(f"learner.devices is {config.learner.devices}, but JAX sees {gpus} GPUs.")
    return on_gpu
