"""`listen PORT` opens a port to everyone. `connect ADDRESS PORT...` prints those that accept."""

import json
import socket
import sys
import time


def listen(port):
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with socket.create_server(("", int(port)), family=family, dualstack_ipv6=both):
        time.sleep(600)


def accepts(address, port):
    try:
        socket.create_connection((address, port), timeout=20).close()
    except OSError:
        return False
    return True


def connect(address, *ports):
    print(json.dumps([port for port in map(int, ports) if accepts(address, port)]))


{"listen": listen, "connect": connect}[sys.argv[1]](*sys.argv[2:])
