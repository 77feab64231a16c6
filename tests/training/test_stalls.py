"""The watchdog on calls to an environment, and the rule for when to report and save."""

import contextlib
import time
import types

import pytest

from agent57_acme.config import load_config
from agent57_acme.environments.batch import probe
from agent57_acme.errors import InputError
from agent57_acme.training import schedule, stalls
from agent57_acme.training.stalls import Stall, Watchdog, watched

pytestmark = pytest.mark.slow


class Batch:
    spec, size = None, 4

    def __init__(self, hang_in, hang):
        self._hang_in, self._hang = hang_in, hang
        self._maybe_hang("construction")

    def _maybe_hang(self, activity):
        if activity == self._hang_in:
            self._hang()

    def reset(self):
        self._maybe_hang("reset")

    def receive(self):
        self._maybe_hang("step")

    def close(self):
        self._maybe_hang("close")


def sleep():
    time.sleep(60)


def spin_and_catch_errors():
    while True:
        with contextlib.suppress(Exception):
            sum(range(1000))


def catch_everything_once():
    with contextlib.suppress(BaseException):
        time.sleep(60)
    time.sleep(60)


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    for name in ("_SIGNAL_PATIENCE", "_LEAST_PATIENCE", "_STARTING_PATIENCE"):
        monkeypatch.setattr(stalls, name, 0.1)
    monkeypatch.setattr(stalls, "_TICK_SECONDS", 0.02)
    monkeypatch.setattr(stalls, "_INTERRUPTING_SECONDS", 30)


def use(hang_in, hang, settings, **options):
    with Watchdog(load_config("debug", {"env.name": "slalom", **settings}), **options) as watchdog:
        batch = watched(lambda *_: Batch(hang_in, hang), watchdog.call)(4, 0, 1)
        batch.reset()
        batch.receive()
        batch.close()


@pytest.mark.parametrize("activity", ["construction", "reset", "step"])
@pytest.mark.parametrize(
    ("settings", "signalled"),
    [({"run.minutes": 0.001}, False), ({"run.stall_seconds": 0.1}, False), ({}, True)],
    ids=["time limit", "stall_seconds", "signal"],
)
def test_a_call_that_hangs_is_named_with_its_place(activity, settings, signalled):
    with pytest.raises(Stall, match=rf"'slalom' stalled: its {activity} .*test_stalls.py:\d+"):
        use(activity, sleep, settings, signalled=lambda: signalled)


@pytest.mark.parametrize("hang", [spin_and_catch_errors, catch_everything_once])
def test_an_environment_cannot_swallow_the_interruption(hang):
    with pytest.raises(Stall):
        use("step", hang, {"run.stall_seconds": 0.1})


def test_an_environment_that_does_not_close_only_gets_a_warning():
    warnings = []
    use("close", sleep, {}, warn=warnings.append)
    assert len(warnings) == 1 and "its close" in warnings[0]


def test_a_slow_call_is_left_alone_until_the_time_limit():
    use("step", lambda: time.sleep(0.5), {"run.minutes": 1})


def test_past_the_time_limit_a_call_may_take_as_long_as_the_start_suggests():
    config, began = load_config("debug", {"run.minutes": 0.001}), time.monotonic()
    with Watchdog(config, has_stepped=lambda: time.monotonic() > began + 0.1) as watchdog:
        time.sleep(0.3)
        watchdog.call("construction", 100, time.sleep, 1)  # 25 batches of 4 get over 5 s.


def test_the_interval_between_saves_starts_when_a_save_ends(monkeypatch):
    clock, events = types.SimpleNamespace(now=0), []
    monkeypatch.setattr(schedule, "time", types.SimpleNamespace(monotonic=lambda: clock.now))

    def save():
        events.append(("save", clock.now))
        clock.now += 10

    config = load_config("debug", {"run.checkpoint_seconds": 2}).run
    rule = schedule.Schedule(config, lambda: events.append(("report", clock.now)), save)
    for _ in range(4):
        clock.now += 1
        rule.run_due()
    reports = [("report", now) for now in (1, 2, 13, 14)]
    assert events == [*reports[:2], ("save", 2), *reports[2:], ("save", 14)]


def test_a_hang_during_the_start_up_check_is_refused_in_the_watchdogs_words():
    config = load_config("debug", {"env.name": "slalom", "run.stall_seconds": 0.1})
    with Watchdog(config) as watchdog, pytest.raises(InputError, match=r"^Environment 'slalom' st"):
        probe(watched(lambda *_: Batch("construction", sleep), watchdog.call))
