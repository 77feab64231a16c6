import time

import pytest

pytest.importorskip("launchpad")
from agent57_acme.distributed.supervisor import Backoff


def test_waits_double_until_a_healthy_life_and_a_long_stall_is_none(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    backoff, waits = Backoff(longest=3), []
    for life, stuck in [(5, 0), (610, 600), (610, 600), (9, 0), (610, 0)]:
        now[0] += life
        waits.append(backoff.fail(stuck))
    assert waits == [0.5, 1, 2, 3, 0.5]
