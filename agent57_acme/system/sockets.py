"""Listening sockets. By default they are Unix sockets in a folder that only their owner enters."""

import re
import socket
import tempfile

UNIX = "unix:"  # How a gRPC address names a Unix socket. Any other address is `host:port`.
# A socket's path has at most 107 bytes, and both ssh and gRPC give meaning to punctuation in it.
_USABLE_PARENT = re.compile(r"[\w./-]{1,60}", re.ASCII)


def private_folder() -> tempfile.TemporaryDirectory[str]:
    """Returns a folder for sockets, which other users can neither enter nor replace."""
    parent = tempfile.gettempdir()
    usable = parent if _USABLE_PARENT.fullmatch(parent) else "/tmp"
    return tempfile.TemporaryDirectory(prefix="agent57-", dir=usable, ignore_cleanup_errors=True)


def address_in(folder: str) -> str:
    return f"{UNIX}{folder}/replay"


def listen(address: str, interface: str = "") -> socket.socket:
    """A TCP socket accepts only connections that arrive on `interface`."""
    listener, location = _open(address)
    if listener.family == socket.AF_INET:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.bind(location)
    listener.listen(socket.SOMAXCONN)
    return listener


def try_connecting(address: str, seconds: float) -> None:
    """Raises `OSError` unless something accepts a connection at `address`."""
    client, location = _open(address)
    with client:
        client.settimeout(seconds)
        client.connect(location)


def _open(address: str) -> tuple[socket.socket, str | tuple[str, int]]:
    if address.startswith(UNIX):
        return socket.socket(socket.AF_UNIX), address.removeprefix(UNIX)
    host, _, port = address.rpartition(":")
    return socket.socket(socket.AF_INET), (host, int(port))
