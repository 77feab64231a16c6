"""Lines of JSON over a pipe between the launching host and another. No code is ever sent."""

import json
import os
from typing import Any

from agent57_acme.config import Config
from agent57_acme.config.rendering import to_toml
from agent57_acme.environments.spec import Spec
from agent57_acme.runs.spec_file import spec_to_json
from agent57_acme.system.versions import library_versions, source_digest

SILENCE_SECONDS = 20.0  # Either side gives up on the other after this long without a line.
Message = dict[str, Any]


def identity() -> dict[str, str]:
    """Returns what must be the same on every host."""
    versions = library_versions()
    names = ("agent57_acme", "jax", "dm-haiku", "ale-py", "dm-reverb")
    return {**{name: versions.get(name, "none") for name in names}, "source": source_digest()}


def make_request(config: Config, spec: Spec) -> Message:
    """Returns the first message to another host, but for its `nodes`."""
    return {"identity": identity(), "config": to_toml(config), "spec": spec_to_json(spec)}


class JsonPipe:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing, self._unread = incoming, outgoing, b""
        os.set_blocking(incoming, False)
        self.closed, self.silence = False, 0.0
        self._since_sent = 0.0

    def send(self, **message: Any) -> None:
        data, self._since_sent = json.dumps(message).encode() + b"\n", 0.0
        try:
            while data:
                data = data[os.write(self._outgoing, data) :]
        except OSError:
            self.closed = True

    def exchange(self, elapsed: float) -> list[Message]:
        """Sends a keep-alive line if one is due, and returns the messages received."""
        self.silence, self._since_sent = self.silence + elapsed, self._since_sent + elapsed
        if self._since_sent >= 1:
            self.send()
        try:
            while data := os.read(self._incoming, 2**16):
                self._unread, self.silence = self._unread + data, 0.0
            self.closed = True
        except BlockingIOError:
            pass
        *lines, self._unread = self._unread.split(b"\n")
        # A login script may print lines of its own.
        return [json.loads(line) for line in lines if line.startswith(b'{"')]
