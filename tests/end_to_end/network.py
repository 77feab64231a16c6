"""Test hosts: network namespaces on one bridge, which reach each other and nothing else."""

import contextlib
import os
import secrets
import shutil
import subprocess

import pytest

HAS_IPV6 = os.path.exists("/proc/net/if_inet6")


def ip(arguments):
    return subprocess.check_output(["ip", *arguments.split()], text=True)


class Host:
    def __init__(self, namespace, number):
        self.namespace, self.address = namespace, f"10.57.0.{number}"
        self.addresses = [self.address, *[f"fd57::{number}"] * HAS_IPV6]
        self.enter = ("ip", "netns", "exec", namespace)

    def set_link(self, state):
        ip(f"-n {self.namespace} link set wire {state}")

    def listening_ports(self):
        listing = ip(f"netns exec {self.namespace} ss --no-header --listening --tcp --numeric")
        return {int(line.split()[3].rpartition(":")[2]) for line in listing.splitlines()}

    def pids(self):
        return set(map(int, ip(f"netns pids {self.namespace}").split()))


@contextlib.contextmanager
def make_hosts(count):
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("making a network namespace needs root and iproute2")
    switch, *names = (f"agent57-{secrets.token_hex(4)}" for _ in range(count + 1))
    with contextlib.ExitStack() as cleanup:
        for name in (switch, *names):
            if subprocess.run(["ip", "netns", "add", name]).returncode:
                pytest.skip("this system does not let root make a network namespace")
            cleanup.callback(ip, f"netns delete {name}")
        ip(f"-n {switch} link add hub up type bridge")
        for number, name in enumerate(names, 1):
            ip(f"-n {switch} link add port{number} up master hub type veth peer wire netns {name}")
            ip(f"-n {name} address add 10.57.0.{number}/24 dev wire")
            if HAS_IPV6:
                ip(f"-n {name} address add fd57::{number}/64 dev wire nodad")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield [Host(name, number) for number, name in enumerate(names, 1)]
