"""What is picked for a new run where the user has said nothing."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent57_acme import compat
from agent57_acme.config import load_config
from agent57_acme.config.loading import ordered_sources, split_sources
from agent57_acme.environments.registry import for_new_run, with_canonical_name
from agent57_acme.networks.encoder import has_images
from agent57_acme.runs import formats
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.record import is_run, read_record
from agent57_acme.system import machine
from agent57_acme.training.request import Request
from agent57_acme.training.stalls import probe_watched

ALGORITHM = "fast"
# With the `env` settings. The time limits apply if the environment hangs while it is tried.
_NEEDED_FOR_SIZE = ("learner.device", "run.minutes", "run.stall_seconds")


def pick_size(named: Mapping[str, Any]) -> tuple[str, str]:
    """Makes the environment. Returns a size preset, or "" for the full size, and the reason."""
    needed = {key: named[key] for key in named if key.startswith("env.") or key in _NEEDED_FOR_SIZE}
    config = for_new_run(load_config(ALGORITHM, needed), needed)
    if not has_images(probe_watched(config).spec.observations, config.network):
        return "small", "the observation holds no large image"
    if config.learner.device != "cpu" and machine.count_gpus_elsewhere():
        return "", "there are images and a GPU"
    return "laptop", "there are images and no GPU to use"


def pick_launch(size: str | None, named: Mapping[str, Any], on_cluster: bool) -> tuple[str, str]:
    """Returns a launch type and the reason. `size` is None if the user has chosen the presets."""
    if on_cluster:
        return "local_mp", "the run has several hosts"
    if not compat.has_stack():
        return "single", "this Python has no Reverb or Launchpad"
    if size is None:
        return "local_mp", ""
    if named.get("learner.devices", 1) != 1 or named.get("replay.samples_per_insert") == 0:
        return "local_mp", "the settings need it"
    if size == "laptop":
        return "local_mp", "it compresses images in replay and spreads the work over the cores"
    if size == "small":
        return "single", "small networks gain little from more processes"
    return "single", "it keeps replay on the GPU"


def default_directory(request: Request) -> Path:
    """Returns runs/ENV-PRESETS-seedS. Picked presets are "auto", as they depend on the machine."""
    identity = {k: v for k, v in request.named.items() if k in ("env.name", "run.seed")}
    source = RunDirectory(request.init_from) if request.init_from else None
    if source and "env.name" not in identity:
        identity["env.name"] = source.load_config().env.name
    config, sources = with_canonical_name(load_config("", identity)), request.sources

    def labelled(label: list[str]) -> Path:
        name = "-".join([config.env.name, *label, f"seed{config.run.seed}"])
        return Path("runs", re.sub(r"[^\w.-]", "_", name))

    present = labelled([Path(each).stem for each in ordered_sources(sources)] or ["auto"])
    earlier = labelled(formats.earlier_preset_label(split_sources(sources)))
    began_there = is_run(earlier) and formats.UNKNOWN_RUN in read_record(earlier).run_ids
    path = earlier if began_there else present
    return path.with_name(f"{path.name}-from-{source.path.name}") if source else path
