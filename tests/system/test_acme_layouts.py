"""The agent and its builder under Acme's own loop and layout, each in a new interpreter."""

import json

import pytest
from driving import USER_CODE, needs_stack


@needs_stack
@pytest.mark.parametrize("layout", ["agent", "local_layout"])
def test_acme_drives_the_learner(shell, layout):
    command = shell.python(USER_CODE / "acme_loop.py", layout).expect_exit(0)
    result = json.loads(command.stdout.splitlines()[-1])
    # 600 steps or more are 150 blocks of 4. Past the first 16, 4 blocks pay for an update.
    assert result["updates"] > 20
    assert 0 < result["largest_change"] < 1
    assert not command.living()
