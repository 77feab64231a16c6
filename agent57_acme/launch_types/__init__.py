"""One module for each value of `run.launch`, named after it. `single.py` is the shortest."""

import importlib
from collections.abc import Callable
from typing import Protocol, cast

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
