"""What is picked for a new run where the user has said nothing."""

import re
from pathlib import Path

import jax

from agent57_acme.config import Config
from agent57_acme.config.loading import ordered_sources, split_sources
from agent57_acme.environments.spec import Spec
from agent57_acme.networks.encoder import is_image
from agent57_acme.runs import formats
from agent57_acme.runs.record import is_run, read_record
from agent57_acme.system import machine
from agent57_acme.training.stalls import probe_watched

ALGORITHM = "fast"


def has_images(spec: Spec, config: Config) -> bool:
    return any(is_image(part, config.network) for part in jax.tree.leaves(spec.observations))


def pick_size(config: Config) -> tuple[str, str]:
    """Makes the environment. Returns a size preset, or "" for the full size, and the reason."""
    if not has_images(probe_watched(config).spec, config):
        return "small", "the observation holds no large image"
    if config.learner.device != "cpu" and machine.count_gpus_elsewhere():
        return "", "there are images and a GPU"
    return "laptop", "there are images and no GPU to use"


def default_directory(config: Config, sources: str) -> Path:
    """Returns runs/ENV-PRESETS-seedS. Picked presets are "auto", as they depend on the machine."""

    def labelled(label: list[str]) -> Path:
        name = "-".join([config.env.name, *label, f"seed{config.run.seed}"])
        return Path("runs", re.sub(r"[^\w.-]", "_", name))

    present = labelled([Path(source).stem for source in ordered_sources(sources)] or ["auto"])
    earlier = labelled(formats.earlier_preset_label(split_sources(sources)))
    began_there = is_run(earlier) and formats.UNKNOWN_RUN in read_record(earlier).run_ids
    return earlier if began_there else present
