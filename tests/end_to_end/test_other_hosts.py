"""Runs across network namespaces with a real sshd, and a stranger who tries to connect."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import tomli_w
from driving import AGENT57, COIN, ENDLESS, OPTIMISED, REPOSITORY, USER_CODE, contents, needs_stack
from network import make_hosts

from agent57_acme.errors import InputError
from agent57_acme.training.cluster.file import load_cluster

SSHD = "/usr/sbin/sshd"
CONTROL_PORT = 5757
SOCKETS = (sys.executable, USER_CODE / "sockets.py")
DEBUG = COIN[:4]


class Site:
    """A learner host, two actor hosts that serve SSH, and a stranger."""

    def __init__(self, shell, hosts):
        self._shell, (self.head, *self.workers, self.stranger) = shell, hosts
        key = shell.folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        os.makedirs("/run/sshd", exist_ok=True)
        known = shell.folder / "known_hosts"
        known.write_text(f"* {key.with_suffix('.pub').read_text()}")
        habits = shell.folder / "ssh_config"  # Settings that a user may have for other work.
        habits.write_text(
            "RemoteCommand tmux\nLocalForward 8888 localhost:8888\nRequestTTY force\n"
        )
        self._ssh_options = ["-F", str(habits), "-i", str(key), "-o", f"UserKnownHostsFile={known}"]
        variables = " ".join(f"{n}={shell.environment[n]}" for n in ("XDG_CACHE_HOME", "HOME"))
        # GatewayPorts would open a forwarded TCP port to everyone.
        options = [f"AuthorizedKeysFile={key}.pub", "StrictModes=no", "GatewayPorts=yes"]
        options += ["PidFile=none", "UsePAM=yes", f"SetEnv={variables}"]
        self._sshd = (SSHD, "-De", "-f", "/dev/null", "-h", key, *(f"-o{o}" for o in options))
        for host in self.workers:
            self.serve_ssh(host)

    def serve_ssh(self, host, *options):
        self._shell.start(*host.enter, *self._sshd, *options).wait_until(host.listening_ports, 30)

    def train(self, *arguments, hosts=None, **settings):
        hosts = hosts or [{"name": host.address, "actors": 1} for host in self.workers]
        file, shell = self._shell.folder / "cluster.toml", self._shell
        file.write_text(
            tomli_w.dumps({"ssh_options": self._ssh_options, "hosts": hosts} | settings)
        )
        command = (AGENT57, "train", "--run-dir", shell.run.path, "--cluster", file, *arguments)
        return shell.start(*self.head.enter, *command, **OPTIMISED)

    def open_ports(self, host, visitor=None):
        """Returns the ports of `host`, but for sshd's, at which `visitor` gets in."""
        ports = host.listening_ports() - {22}
        control = self._shell.start(*host.enter, *SOCKETS, "listen", CONTROL_PORT)
        control.wait_until(lambda: CONTROL_PORT in host.listening_ports())
        reached = set()
        for address in host.addresses:
            probe = (*(visitor or self.stranger).enter, *SOCKETS, "connect", address, CONTROL_PORT)
            accepted = json.loads(self._shell.start(*probe, *ports).expect_exit(0).stdout)
            assert CONTROL_PORT in accepted
            reached |= set(accepted)
        control.process.kill()
        return reached - {CONTROL_PORT}


@pytest.fixture
def site(make_shell):
    if not os.path.exists(SSHD) or not shutil.which("ssh"):
        pytest.skip("needs openssh-server")
    with make_hosts(4) as hosts, make_shell() as shell:
        site = Site(shell, hosts)
        site.run, site.folder = shell.run, shell.folder
        yield site


@needs_stack
@pytest.mark.timeout(900)
@pytest.mark.claim
def test_three_hosts_learn_in_private_while_one_is_cut_off_and_comes_back(site):
    run, (steady, unlucky) = site.run, site.workers
    idle = unlucky.pids()
    task = ("--env", "random_coin", "--config", "small", "--set", "env.options.side=6")
    command = site.train(*task, "evaluation.share=0.1", "run.log_seconds=1").wait_for_update(run)
    command.wait_until(lambda: command.stdout.count("has joined") == 2)
    assert (site.head.listening_ports(), steady.listening_ports()) == (set(), {22})

    unlucky.set_link("down")
    command.wait_until(lambda: f"Host {unlucky.address} is lost" in command.stdout)
    updates = run.summary["learner_updates"]
    command.wait_until(lambda: run.summary["learner_updates"] > updates + 20)
    command.wait_until(lambda: len(unlucky.pids() - idle) <= 1)  # At most a session of sshd.
    unlucky.set_link("up")
    command.wait_until(lambda: f"Host {unlucky.address} has rejoined" in command.stdout)
    steady.set_link("down")  # Whatever arrives from now on is from the one that came back.
    steps = run.summary["env_steps"]
    command.wait_until(lambda: run.summary["env_steps"] > steps + 10_000)
    command.wait_until(lambda: any(row["mean"] >= 0.9 for row in run.metrics("evaluation")[-1:]))

    command.process.terminate()
    command.expect_exit(143)
    assert {"actor_0", "actor_1"} < set(run.saved_bandits)
    command.wait_until(lambda: not command.living() and len(unlucky.pids() - idle) <= 1, 60)


@needs_stack
def test_a_named_interface_is_open_and_no_host_outlives_a_killed_launcher(site):
    worker = site.workers[0]
    idle, hosts = worker.pids(), [{"name": worker.address, "actors": 1, "evaluators": 1}]
    command = site.train(*DEBUG, *ENDLESS, hosts=hosts, interface="wire").wait_for_update(site.run)
    assert "open, with no authentication" in command.stdout
    assert site.open_ports(site.head) == site.head.listening_ports() - {CONTROL_PORT} != set()
    command.wait_until(lambda: (site.run.path / "checkpoints/best.safetensors").exists())
    command.process.kill()
    command.wait_until(lambda: not command.living() and worker.pids() == idle, seconds=60)


@needs_stack
def test_a_run_fails_when_no_host_can_keep_an_actor_alive(site):
    hosts = [{"name": site.workers[0].address, "actors": 1, "directory": str(USER_CODE)}]
    task = ("--env", "fragile_room:make", "--set", "run.max_restarts=0", "evaluation.evaluators=0")
    command = site.train(*DEBUG, *ENDLESS, *task, hosts=hosts).expect_exit(1)
    assert "No host can keep its actors running" in command.stderr
    assert "the floor gave way" in command.stderr


@needs_stack
def test_an_unfit_host_is_refused_before_anything_is_written(site):
    other = site.folder / "other checkout"
    shutil.copytree(REPOSITORY / "agent57_acme", other / "agent57_acme")
    with (other / "agent57_acme/errors.py").open("a") as file:
        file.write("# One line more.\n")
    python = other / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{other}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    address = site.workers[0].address
    for host, phrase in [
        ({"name": address, "python": str(python)}, "different version"),
        ({"name": address, "python": "/no/python; true"}, "cannot run agent57_acme"),
        ({"name": site.stranger.address}, "Cannot reach"),
    ]:
        site.train(*DEBUG, hosts=[host | {"actors": 1}]).expect_refusal(host["name"], phrase)
        assert not contents(site.run.path)
    site.serve_ssh(site.stranger, "-oAllowTcpForwarding=no")
    hosts = [{"name": site.stranger.address, "actors": 1}]
    site.train(*DEBUG, hosts=hosts).expect_refusal("does not forward", "AllowTcpForwarding")


def test_the_example_cluster_file_places_every_node_once():
    cluster = load_cluster(str(REPOSITORY / "launch/cluster.toml"))
    nodes = [name for host in cluster.nodes() for name in host]
    assert len(set(nodes)) == sum(host.actors + host.evaluators for host in cluster.hosts)
    assert f"actor_{cluster.actors}" == nodes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "hosts is missing"),
        ('[[hosts]]\nname = "a"\nactor = 2', r"hosts\[0\]: Unknown key 'actor'.*'actors'"),
        ('[[hosts]]\nname = "-oProxyCommand=x"\nactors = 2', r"hosts\[0\].name cannot be"),
        ('[[hosts]]\nname = "a"', "no actors and no evaluators"),
        ('interface = "l0"\n[[hosts]]\nname = "a"\nactors = 1', "no network interface 'l0'"),
    ],
)
def test_a_mistake_in_a_cluster_file_is_explained(tmp_path, text, message):
    (tmp_path / "cluster.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_cluster(str(tmp_path / "cluster.toml"))
