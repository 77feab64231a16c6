"""Neither a table that takes nothing nor endless fetching of weights makes memory grow."""

import time

import numpy as np
import psutil
import pytest
from helpers import Play, debug_networks

pytest.importorskip("launchpad")
from agent57_acme.replay.reverb_server import PrivateServer
from agent57_acme.replay.reverb_table import ReverbWriter, make_replay_table, ratio_limiter
from agent57_acme.training.launchpad.channels import Broadcast

pytestmark = pytest.mark.slow


def test_an_actor_waits_with_few_items_pending_when_nothing_is_sampled():
    networks = debug_networks(overrides={"actor.count": 1})
    config = networks.config
    server = PrivateServer([make_replay_table(config, ratio_limiter(config))])
    blocks = Play(networks).run_until(100).blocks  # 400 sequences.
    asked = []

    def stopping():  # It is asked once for each item, and then every 0.1 s of waiting.
        asked.append(time.monotonic())
        if len(asked) > 10 and asked[-1] - asked[-11] > 0.9:
            raise TimeoutError
        return False

    writer = ReverbWriter(server.make_client(), config, stopping)
    with pytest.raises(TimeoutError):
        for block in blocks:
            writer.write(block)
    assert len(asked) < 100  # The limiter's 24, the writer's 48 and the waits.
    writer.close()
    server.stop()


def test_a_thousand_fetches_of_weights_take_less_than_ten_copies():
    server, size = PrivateServer([Broadcast.table("weights")]), 4_000_000
    client, weights = server.make_client(), np.random.default_rng(0).bytes(size)
    publisher, reader = Broadcast(client, "weights"), Broadcast(client, "weights")

    memory = []
    for _ in range(200 + 1000):
        publisher.send(weights)
        assert len(reader.poll()) == size
        memory.append(psutil.Process().memory_info().rss)
    # Buffers in flight make single readings swing by several copies.
    assert min(memory[-100:]) - max(memory[:200]) < 10 * size
    server.stop()
