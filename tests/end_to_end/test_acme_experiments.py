"""`acme.jax.experiments`, from the checkout of Acme's main branch that $ACME_SOURCE names."""

import os
import re

import numpy as np
import pytest
from driving import EXAMPLES, OPTIMISED, needs_stack

SOURCE = os.environ.get("ACME_SOURCE")
pytestmark = [needs_stack, pytest.mark.skipif(not SOURCE, reason="ACME_SOURCE is not set")]


@pytest.mark.parametrize("actors", [0, 1], ids=["run_experiment", "make_distributed_experiment"])
def test_it_learns_catch(shell, actors):
    script, variables = EXAMPLES / "acme_experiment.py", {"PYTHONUNBUFFERED": "1", **OPTIMISED}
    command = shell.python(
        script, "--actors", actors, "--steps", 20_000, PYTHONPATH=SOURCE, **variables
    ).expect_exit(0)
    output = command.stdout + command.stderr
    returns = list(map(float, re.findall(r"\[Evaluator\].* Episode Return = (-?[\d.]+) ", output)))
    assert np.mean(returns[:20]) < 0 and np.mean(returns[-50:]) > 0.8, command.transcript()
    assert re.search(r"\[Learner\].* Loss = ", output)
