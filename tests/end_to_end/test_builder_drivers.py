"""One builder reaches the single process, every Launchpad node and the Acme agent."""

import collections

import pytest
from driving import AGENT57, COIN, EXAMPLES, Run, needs_stack

SCRIPT = EXAMPLES / "own_builder.py"


@pytest.mark.parametrize("driver", ["train", pytest.param("launchpad", marks=needs_stack)])
def test_the_documented_loss_trains_a_run_that_can_then_be_played_anywhere(shell, driver):
    shell.python(SCRIPT, driver, "debug", 1000).expect_exit(0)
    run = Run(shell.folder / "runs/own_builder")
    rows = [row for row in run.metrics("training") if "loss" in row]
    assert rows
    assert all(row["value_penalty"] > 0 for row in rows)
    assert (run.path / "report.html").exists()
    played = shell.start(AGENT57, "eval", run.path, "--episodes", 2).expect_exit(0)
    assert "'__main__:SmallValues' exists only in the script" in played.stderr


@needs_stack
def test_the_documented_loss_trains_the_acme_agent(shell):
    assert "Value Penalty = " in shell.python(SCRIPT, "acme", "debug", 300).expect_exit(0).stdout


@needs_stack
@pytest.mark.quick
def test_every_node_gets_its_parts_from_the_builder_that_a_setting_names(shell):
    named = ("builder.name=noting_builder:Noting", f"builder.options.folder={shell.folder}")
    command = shell.train(*COIN, "--launch", "local_mp", "--set", *named).expect_exit(0)
    nodes = {f".{pid}": node for node, pid in shell.run.node_pids().items()}
    made = collections.defaultdict(set)
    for path in shell.folder.glob("make_*"):
        made[nodes[path.suffix]].add(path.stem)
    assert made == {
        "replay": {"make_replay_tables"},
        "learner": {"make_dataset_iterator", "make_learner"},
        "actor_0": {"make_writer", "make_batched_actor"},
        "evaluator_0": {"make_batched_actor"},
        "coordinator": {"make_batched_actor"},  # For the final evaluation.
    }
    assert "never calls the builder's make_actor." in command.stdout
