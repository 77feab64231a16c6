"""Every `agent57 train` command in docs/environments.md gives an environment that plays."""

import contextlib
import re
import shlex
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from stepping import open_batch, play

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import load_config
from agent57_acme.config.loading import parse_override
from agent57_acme.environments.registry import batch_factory, for_new_run
from agent57_acme.evaluation.video.cameras import filmed_batch

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS = re.findall(r"agent57 train --env ([^`#\n]+)", (DOCS / "environments.md").read_text())


@pytest.mark.parametrize("command", [c for c in COMMANDS if "lone_simulator" not in c])
def test_a_documented_command(command, monkeypatch):  # test_workers.py has the other.
    monkeypatch.syspath_prepend(DOCS / "examples")
    name, *words = shlex.split(command)
    if name.startswith("gymnax:"):
        pytest.importorskip("gymnax", exc_type=Exception)
    overrides = dict(parse_override(word) for word in words if "=" in word)
    config = for_new_run(load_config("fast,small", {"env.name": name, **overrides}), overrides)
    with contextlib.closing(batch_factory(config.env)(1, 0, 1)) as batch:
        assert np.count_nonzero(play(batch, 14).step_type) >= 7
        assert Networks(batch.spec, config).q.state_shape(1)


def test_crafter_truncates_at_its_time_limit_and_reports_achievements():
    with open_batch("crafter", options={"length": 2, "area": [16, 16]}) as batch:
        steps = play(batch, 2)
        assert (steps.step_type[-1], steps.discount[-1]) == (2, 1)
        assert steps.observation.shape == (3, 1, 64, 64, 3)
        assert sum(name.startswith("achievements/") for name in batch.info(0)) == 22


def plain_cartpole(seed):
    return gymnasium.make("CartPole-v1")


@pytest.mark.parametrize("workers", [0, 1])
def test_ones_own_environment_is_filmed_through_its_render(workers):
    settings = {"env.name": f"{__name__}:plain_cartpole", "env.workers": workers}
    with contextlib.closing(filmed_batch(load_config("", settings), 2, 0, 1)) as batch:
        batch.reset()
        start = batch.picture()
        for _ in range(5):
            batch.send(np.zeros(2, np.int32))
            batch.receive()
        assert start.shape == (400, 600, 3)
        assert (batch.picture() != start).any()
