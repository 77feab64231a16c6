"""No port of a run accepts a connection from another host.

Both hosts are network namespaces made here, joined only to each other.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest
from driving import AGENT57, COIN, ENDLESS, USER_CODE, needs_stack

ADDRESSES = {"trainer": ["10.57.0.1", "fd57::1"], "stranger": ["10.57.0.2", "fd57::2"]}
FAMILIES = 2 if os.path.exists("/proc/net/if_inet6") else 1
CONTROL_PORT = 5757


def ip(arguments):
    return subprocess.check_output(["ip", *arguments.split()], text=True)


@pytest.fixture
def hosts(request):
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("making a network namespace needs root and iproute2")
    names = {role: f"agent57-{role}-{os.getpid()}" for role in ADDRESSES}
    for name in names.values():
        if subprocess.run(["ip", "netns", "add", name]).returncode:
            pytest.skip("this system does not let root make a network namespace")
        request.addfinalizer(lambda name=name: ip(f"netns delete {name}"))
    ip(f"-n {names['trainer']} link add wire type veth peer name wire netns {names['stranger']}")
    for role, name in names.items():
        ip(f"-n {name} address add {ADDRESSES[role][0]}/30 dev wire")
        if FAMILIES == 2:
            ip(f"-n {name} address add {ADDRESSES[role][1]}/64 dev wire nodad")
        ip(f"-n {name} link set wire up")
        ip(f"-n {name} link set lo up")
    return names


def listening_ports(host):
    lines = ip(f"netns exec {host} ss --no-header --listening --tcp --numeric").splitlines()
    return {int(line.split()[3].rpartition(":")[2]) for line in lines}


@needs_stack
def test_no_port_of_a_run_is_open_to_another_host(hosts, shell):
    trainer, stranger = (("ip", "netns", "exec", hosts[role]) for role in ("trainer", "stranger"))
    sockets = (sys.executable, USER_CODE / "sockets.py")
    run = shell.start(*trainer, AGENT57, "train", *COIN, *ENDLESS, "--run-dir", shell.run.path)
    run.wait_for_update(shell.run)
    ports = listening_ports(hosts["trainer"])
    assert ports
    control = shell.start(*trainer, *sockets, "listen", CONTROL_PORT)
    control.wait_until(lambda: CONTROL_PORT in listening_ports(hosts["trainer"]))

    def reached(host, address):
        command = shell.start(*host, *sockets, "connect", address, CONTROL_PORT, *ports)
        return set(json.loads(command.expect_exit(0).stdout))

    for address in ADDRESSES["trainer"][:FAMILIES]:
        assert reached(stranger, address) == {CONTROL_PORT}
    assert reached(trainer, "127.0.0.1") == {CONTROL_PORT, *ports}
