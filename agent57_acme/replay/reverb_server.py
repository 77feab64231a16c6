"""A Reverb server that only its owner can reach, or only one named network.

Reverb always opens a TCP port on every interface, and has no authentication. So its port is kept
unreachable while the server starts, and its listening socket is then replaced with ours.
"""

import contextlib
import ctypes
import os
import re
import socket
import struct
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
import reverb

from agent57_acme.system import sockets

_SO_ATTACH_FILTER, _SO_ATTACH_REUSEPORT_CBPF, _EPOLL_CTL_ADD = 26, 51, 1  # From Linux's headers.
_RETURN_ZERO = struct.pack("HBBI", 0x06, 0, 0, 0)  # A whole BPF program.
_EPOLL_ENTRY = re.compile(r"^tfd:\s*(\d+) events:\s*(\w+) data:\s*(\w+)", re.MULTILINE)


class PrivateServer:
    def __init__(
        self,
        tables: Sequence[reverb.Table],
        address: str | None = None,
        interface: str = "",
        save_to: Path | None = None,
        restore_from: Path | None = None,
    ) -> None:
        """Serves at `address`, or else at a Unix socket in a private folder of its own."""
        with contextlib.ExitStack() as cleanup:
            folder = None if address else cleanup.enter_context(sockets.private_folder())
            self.address = address or sockets.address_in(str(folder))
            # Reverb's default folder for checkpoints would be left behind.
            with tempfile.TemporaryDirectory() as unused, _unreachable_port() as port:
                checkpointer = reverb.checkpointers.DefaultCheckpointer(
                    str(save_to or unused), "", restore_from and str(restore_from)
                )
                server = reverb.Server(tables, port.getsockname()[1], checkpointer)
                cleanup.callback(server.stop)
                with sockets.listen(self.address, interface) as listener:
                    _replace_listeners(port, listener)
            self._cleanup = cleanup.pop_all()

    def make_client(self) -> reverb.Client:
        return reverb.Client(self.address)

    def stop(self) -> None:
        """Also frees the tables and their threads, which last as long as Reverb's object."""
        self._cleanup.close()


@contextlib.contextmanager
def _unreachable_port() -> Iterator[socket.socket]:
    """Yields a socket that takes all traffic to its port, even once gRPC shares it, and drops it.

    As a filter, a result of zero drops a packet. Among sockets that share a port, it picks the
    first.
    """
    instructions = ctypes.create_string_buffer(_RETURN_ZERO)
    program = struct.pack("HP", 1, ctypes.addressof(instructions))
    # Use gRPC's address family, since only sockets of one family can share a port.
    both = socket.has_dualstack_ipv6()
    with socket.socket(socket.AF_INET6 if both else socket.AF_INET) as guard:
        if both:
            guard.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        guard.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
        guard.bind(("", 0))
        guard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        guard.listen()
        guard.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_REUSEPORT_CBPF, program)
        yield guard


def _replace_listeners(guard: socket.socket, listener: socket.socket) -> None:
    """Puts `listener` under each descriptor with which gRPC listens on the port of `guard`."""
    descriptors = [
        each.fd
        for each in psutil.Process().net_connections("tcp")
        if each.laddr.port == guard.getsockname()[1]
        and each.status == psutil.CONN_LISTEN
        and each.fd != guard.fileno()
    ]
    if not descriptors:
        raise RuntimeError("Cannot find Reverb's listening socket, to keep the server private.")
    listener.setblocking(False)
    for descriptor in descriptors:
        # Closing the TCP socket erases its epoll entries, so it stays open until they are copied.
        replaced = os.dup(descriptor)
        os.dup2(listener.fileno(), descriptor, inheritable=False)
        _copy_epoll_entries(descriptor)
        with socket.socket(fileno=replaced) as tcp:
            tcp.shutdown(socket.SHUT_RD)  # It stops listening even if a fork holds a copy.


def _copy_epoll_entries(descriptor: int) -> None:
    """Has every epoll that watched the earlier socket at `descriptor` watch the present one."""
    for info in Path("/proc/self/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It has been closed meanwhile.
            for watched, events, data in _EPOLL_ENTRY.findall(info.read_text()):
                if int(watched) == descriptor:
                    event = struct.pack("=IQ", int(events, 16), int(data, 16))
                    ctypes.CDLL(None).epoll_ctl(int(info.name), _EPOLL_CTL_ADD, descriptor, event)
