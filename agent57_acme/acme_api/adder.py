"""Acme's adder interface over blocks."""

from collections.abc import Callable, Sequence
from typing import Any

import dm_env
import reverb
from acme import adders

from agent57_acme.config import Config
from agent57_acme.replay.protocols import Block
from agent57_acme.replay.reverb_table import ReverbWriter


class BlockAdder(adders.Adder):
    """Writes the blocks that an actor passes as `extras`. A batched actor uses `writer` itself.

    The stream runs on across episodes, so their starts need nothing.
    """

    def __init__(self, client: reverb.Client, config: Config, stopping: Callable[[], bool]) -> None:
        self.writer = ReverbWriter(client, config, stopping)

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        pass

    def add(
        self, action: Any, next_timestep: dm_env.TimeStep, extras: Sequence[Block] = ()
    ) -> None:
        for block in extras:
            self.writer.write(block)

    def reset(self) -> None:
        self.writer.flush()
