"""Reverb's own TCP port never takes a connection, and a full disk is named."""

import errno
import os
import socket
import stat
import subprocess
import tempfile

import numpy as np
import psutil
import pytest

pytest.importorskip("launchpad")
from agent57_acme.replay import reverb_server
from agent57_acme.replay.reverb_files import write_reverb_replay
from agent57_acme.replay.reverb_server import PrivateServer
from agent57_acme.training.launchpad.channels import Broadcast


def listening_ports():
    found = psutil.Process().net_connections("tcp")
    return [each.laddr.port for each in found if each.status == psutil.CONN_LISTEN]


def test_the_port_is_unreachable_while_the_server_starts_and_gone_afterwards(monkeypatch):
    before, replace, attempts = listening_ports(), reverb_server._replace_listeners, []

    def knock_first(guard, listener):
        port = guard.getsockname()[1]
        assert listening_ports().count(port) >= 2  # Reverb is listening too.
        for _ in range(20):  # Unguarded, Linux would give about half of them to Reverb.
            with socket.socket() as visitor:
                visitor.settimeout(0.05)
                attempts.append(visitor.connect_ex(("127.0.0.1", port)))
        replace(guard, listener)

    monkeypatch.setattr(reverb_server, "_replace_listeners", knock_first)
    server = PrivateServer([Broadcast.table("news")])
    assert len(attempts) == 20 and all(attempts)
    assert listening_ports() == before
    channel, folder = Broadcast(server.make_client(), "news"), os.path.dirname(server.address[5:])
    channel.send(b"hello")
    assert channel.poll() == b"hello"
    assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700
    server.stop()
    assert not os.path.exists(folder)


@pytest.mark.parametrize("name", ["x" * 120, "a b:c%d?"])
def test_a_temporary_directory_that_cannot_hold_a_socket_is_avoided(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    server = PrivateServer([Broadcast.table("news")])
    assert list(server.make_client().server_info(timeout=20)) == ["news"]
    server.stop()


def test_a_full_disk_is_an_os_error_with_its_cause(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", tmp_path]).returncode:
        pytest.skip("mounting a small disk needs root")
    server = PrivateServer([Broadcast.table("news")], save_to=tmp_path / "scratch")
    try:
        Broadcast(server.make_client(), "news").send(np.random.default_rng(0).bytes(10**6))
        with pytest.raises(OSError, match="No space left on device") as raised:
            write_reverb_replay(server.make_client(), tmp_path)
    finally:
        server.stop()
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
    assert raised.value.errno == errno.ENOSPC
