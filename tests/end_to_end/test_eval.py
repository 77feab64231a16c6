import json

import numpy as np
import pytest
from driving import AGENT57, LIST_IMPORTS, STACK, contents

CHATTY_ROOM = """
from agent57_acme.environments.random_coin import RandomCoin

def make(seed):
    print("Building a room")
    return RandomCoin(seed, side=3)
"""


def test_json_is_alone_on_stdout_and_needs_neither_acme_nor_a_write_to_the_run(coin_run, shell):
    run, _ = coin_run
    before = contents(run.path)
    (shell.folder / "chatty.py").write_text(CHATTY_ROOM)
    arguments = "--episodes", 4, "--arm", 2, "--env", "chatty:make", "--seed", 5, "--json"
    command = shell.start(
        AGENT57, "eval", run.path, *arguments, "--set", "evaluation.epsilon=1", **LIST_IMPORTS
    ).expect_exit(0)
    result = json.loads(command.stdout)
    assert (len(result["returns"]), result["arm"], result["seed"]) == (4, 2, 5)
    assert result["mean"] == pytest.approx(np.mean(result["returns"]))
    assert result["interval"][0] <= result["mean"] <= result["interval"][1]
    assert result["checkpoint"]["env_steps"] == run.saved_progress["env_steps"]
    assert result["protocol"]["differs_from_training"] == {"env": "random_coin", "epsilon": 0.01}
    assert not STACK & command.imported_packages()
    assert contents(run.path) == before


def test_the_best_checkpoint_is_that_of_the_first_highest_evaluation(coin_run, shell):
    run, _ = coin_run
    best = max(run.metrics("evaluation"), key=lambda row: row["mean"])
    arguments = "--checkpoint", "best", "--episodes", 2, "--json"
    result = json.loads(shell.start(AGENT57, "eval", run.path, *arguments).expect_exit(0).stdout)
    assert result["checkpoint"] == {"which": "best", "env_steps": best["env_steps"]}
    assert result["arm"] == best["arm"]


def test_an_empty_directory_is_refused_in_one_line(shell):
    shell.start(AGENT57, "eval", shell.folder).expect_refusal("not a run directory")
