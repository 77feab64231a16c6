"""One module for each value of `run.launch`, named after it. `single.py` is the shortest."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

from agent57_acme import compat
from agent57_acme.algorithm.spec import Spec
from agent57_acme.cluster.file import Cluster
from agent57_acme.config import Config
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.plan import Plan
from agent57_acme.runs.start_up import CheckedRun


class LaunchType(Protocol):
    """The functions of such a module."""

    def make_plan(self, config: Config) -> Plan:
        """Chooses the devices, and the actors that the settings leave open."""

    def check(self, config: Config, directory: RunDirectory, cluster: Cluster | None) -> CheckedRun:
        """Raises `InputError` if the run cannot work. It writes nothing."""

    def start(
        self,
        plan: Plan,
        spec: Spec,
        directory: RunDirectory,
        cluster: Cluster | None,
        signalled: Callable[[], bool],
    ) -> None:
        """Trains in the claimed `directory`, saves, and ends with `finish_run`."""


def launch_type(config: Config) -> LaunchType:
    return cast(LaunchType, importlib.import_module(f"{__name__}.{config.run.launch}"))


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
