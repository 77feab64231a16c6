"""The cluster file, which names the hosts and what runs on each."""

# ruff: noqa: RUF012 (pydantic copies default values)

import socket
import sys

import psutil
from pydantic import Field

from agent57_acme.agent.reports import node_name
from agent57_acme.config import Config
from agent57_acme.config.loading import read_toml, replace
from agent57_acme.config.schema import Whole
from agent57_acme.config.validation import Table, validated
from agent57_acme.errors import InputError, nearest
from agent57_acme.system import sockets


class Host(Table):
    name: str = Field(pattern=r"^[^\s-]\S*$")  # As for ssh, which would read a dash as an option.
    actors: Whole = Field(0, ge=0)
    evaluators: Whole = Field(0, ge=0)
    python: str = sys.executable
    directory: str = ""  # Where it starts. By default the present one, if the host has it.
    ssh_options: list[str] = []


class Cluster(Table):
    """The launching host has the learner, replay, the run directory and the other evaluators."""

    actors: Whole = Field(0, ge=0)
    interface: str = ""  # Opens Reverb to that network, in place of SSH tunnels.
    ssh_options: list[str] = []
    hosts: list[Host] = Field(min_length=1, max_length=1024)

    def apply(self, config: Config) -> Config:
        """Returns `config` with the actors and evaluators of all hosts counted."""
        actors = self.actors + sum(host.actors for host in self.hosts)
        evaluators = max(config.evaluation.evaluators, sum(h.evaluators for h in self.hosts))
        if not actors:
            raise InputError("The cluster file gives no host any actors.")
        return replace(config, {"actor.count": actors, "evaluation.evaluators": evaluators})

    def nodes(self) -> list[list[str]]:
        """Returns the nodes of each host."""
        actor, evaluator, placed = self.actors, 0, []
        for host in self.hosts:
            placed.append(
                [node_name("actor", actor + n) for n in range(host.actors)]
                + [node_name("evaluator", evaluator + n) for n in range(host.evaluators)]
            )
            actor, evaluator = actor + host.actors, evaluator + host.evaluators
        return placed

    def replay_address(self, folder: str) -> str:
        """Returns a free port on `interface`, or else a Unix socket in the private `folder`."""
        if not self.interface:
            return sockets.address_in(folder)
        with socket.socket() as unused:
            unused.bind((self.interface_address(), 0))
            return "{}:{}".format(*unused.getsockname())

    def interface_address(self) -> str:
        interfaces = psutil.net_if_addrs()
        if self.interface not in interfaces:
            hint = nearest(self.interface, interfaces)
            raise InputError(f"This host has no network interface '{self.interface}'. {hint}")
        for address in interfaces[self.interface]:
            if address.family == socket.AF_INET:
                return address.address
        raise InputError(f"The network interface '{self.interface}' has no IPv4 address.")


def load_cluster(path: str) -> Cluster:
    cluster = validated(Cluster, read_toml(path), path)
    for host in cluster.hosts:
        if not host.actors + host.evaluators:
            raise InputError(f"In '{path}', host '{host.name}' has no actors and no evaluators.")
    if cluster.interface:
        cluster.interface_address()
    return cluster
