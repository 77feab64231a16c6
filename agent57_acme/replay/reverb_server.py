"""A Reverb server that only this host can reach, or only one named network.

Reverb listens on every interface, has no authentication and offers no setting for either.
"""

import contextlib
import ipaddress
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil
import reverb

_ACCEPT_SECONDS = 0.05  # For gRPC to accept what was queued before the restriction.


class PrivateServer:
    def __init__(
        self,
        tables: Sequence[reverb.Table],
        port: int | None = None,
        interface: str = "lo",
        save_to: Path | None = None,
        restore_from: Path | None = None,
    ) -> None:
        with tempfile.TemporaryDirectory() as unused:  # Reverb's default would be left behind.
            checkpointer = reverb.checkpointers.DefaultCheckpointer(
                str(save_to or unused), "", restore_from and str(restore_from)
            )
            self._server = reverb.Server(tables, port, checkpointer)
        self.port: int = self._server.port
        try:
            restrict_to_interface(self.port, interface)
        except BaseException:
            self.stop()
            raise

    def make_client(self) -> reverb.Client:
        return reverb.Client(f"localhost:{self.port}")

    def stop(self) -> None:
        """Also frees the tables and their threads, which last as long as Reverb's object."""
        if hasattr(self, "_server"):
            self._server.stop()
            del self._server


def restrict_to_interface(port: int, interface: str) -> None:
    """Binds this process's listeners on `port`, and drops other hosts already connected."""
    listeners = [c for c in _connections(port) if c.status == psutil.CONN_LISTEN]
    if not listeners:
        raise RuntimeError(f"Cannot find Reverb's socket on port {port} to keep it private.")
    for listener in listeners:
        with _borrow(listener) as listening:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    time.sleep(_ACCEPT_SECONDS)
    for connection in _connections(port):
        if connection.raddr and not _is_local(connection):
            with contextlib.suppress(OSError), _borrow(connection) as stranger:
                stranger.shutdown(socket.SHUT_RDWR)


def _connections(port: int) -> list[Any]:
    return [c for c in psutil.Process().net_connections("tcp") if c.laddr.port == port]


@contextlib.contextmanager
def _borrow(connection: Any) -> Iterator[socket.socket]:
    with socket.fromfd(connection.fd, connection.family, connection.type) as duplicate:
        yield duplicate


def _is_local(connection: Any) -> bool:
    peer = connection.raddr.ip
    return (
        peer == connection.laddr.ip
        or ipaddress.ip_address(peer.removeprefix("::ffff:")).is_loopback
    )
