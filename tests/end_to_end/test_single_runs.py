"""Whole runs in one process. These need no Acme stack."""

import json
import math

import numpy as np
import pytest
from driving import COIN, LIST_IMPORTS, PONG, STACK, USER_CODE, contents

SINGLE = ("--launch", "single")


def test_single_imports_none_of_the_acme_stack(coin_run):
    imported = coin_run[1].imported_packages()
    assert "jax" in imported
    assert not imported & STACK


def test_a_seed_repeats_its_run_bit_for_bit(coin_run, shell):
    shell.train(*COIN, *SINGLE).expect_exit(0)
    assert shell.run.summary["learner_updates"] > 60
    np.testing.assert_equal(shell.run.weights, coin_run[0].weights)
    assert shell.run.summary["episodes"] == coin_run[0].summary["episodes"] > 0


def test_another_seed_gives_other_weights(coin_run, shell):
    shell.train(*COIN, *SINGLE, "--seed", 1).expect_exit(0)
    first, second = coin_run[0].weights, shell.run.weights
    assert not any(np.array_equal(first[n], second[n]) for n in first if first[n].ndim > 1)


@pytest.mark.parametrize(
    ("algorithm", "task", "novelty"),
    [
        ("ngu", COIN, True),
        ("rnd", COIN, True),
        ("r2d2", PONG, False),  # Its stacked frames exist only on Atari.
        ("fast", COIN, True),
    ],
    ids=["ngu", "rnd", "r2d2", "fast"],
)
def test_each_algorithm_trains(shell, algorithm, task, novelty):
    command = shell.train(*task, *SINGLE, "--config", f"{algorithm},debug", "--steps", 600)
    assert command.expect_exit(0).stderr == ""
    run = shell.run
    assert run.summary["status"] == "finished"
    assert run.saved_progress["learner_updates"] > 20
    assert math.isfinite([row for row in run.metrics("training") if "loss" in row][-1]["loss"])
    assert any(name.startswith("intrinsic_params/") for name in run.weights) == novelty


def test_rerunning_a_finished_run_changes_nothing(coin_run, shell):
    shell.copy_run(coin_run[0])
    before = contents(shell.folder)
    assert "Raise --steps" in shell.train(*COIN, *SINGLE).expect_exit(0).stdout
    assert contents(shell.folder) == before


def test_a_run_that_reached_its_target_goes_on_only_towards_a_higher_one(shell):
    arguments = (*COIN, *SINGLE, "--set", "run.target_streak=1")
    shell.train(*arguments, "run.target_return=0").expect_exit(0)
    assert shell.run.summary["stopped_by"] == "target"
    before, steps = contents(shell.folder), shell.run.summary["env_steps"]
    again = shell.train(*arguments, "run.target_return=0").expect_exit(0)
    assert "Raise run.target_return" in again.stdout
    assert contents(shell.folder) == before
    shell.train(*arguments, "run.target_return=2").expect_exit(0)
    assert shell.run.summary["env_steps"] > steps
    assert shell.run.summary["stopped_by"] == "steps"


def test_a_changed_network_is_refused_by_name(coin_run, shell):
    shell.copy_run(coin_run[0])
    before = contents(shell.folder)
    command = shell.train(*COIN, *SINGLE, "--steps", 4000, "--set", "network.lstm_width=24")
    command.expect_refusal("network.lstm_width", "16", "24")
    assert contents(shell.folder) == before


def test_a_new_run_starts_from_the_weights_of_another(coin_run, shell):
    source = coin_run[0]
    command = shell.train("--init-from", source.path, "--steps", 8).expect_exit(0)
    assert command.stderr == ""
    assert "did not fit" not in command.stdout
    assert shell.run.summary["learner_updates"] == 0
    np.testing.assert_equal(shell.run.weights, source.weights)


def test_a_loaded_policy_acts_without_the_acme_stack(coin_run, shell):
    command = shell.python(USER_CODE / "play_policy.py", coin_run[0].path, **LIST_IMPORTS)
    actions = json.loads(command.expect_exit(0).stdout)
    assert actions and set(actions) <= {0, 1, 2, 3}
    assert "jax" in command.imported_packages()
    assert not command.imported_packages() & STACK


def test_a_plug_in_reward_is_trained_logged_and_saved(shell):
    settings = ("intrinsic.reward=step_bonus:StepBonus", "intrinsic.options.goal=2.0")
    shell.train(*COIN, *SINGLE, "--set", *settings).expect_exit(0)
    weights, updates = shell.run.weights, shell.run.summary["learner_updates"]
    assert weights["intrinsic_statistics/updates"] == updates
    # Under a steady gradient, each of Adam's steps is its learning rate.
    assert weights["intrinsic_params/bonus"] == pytest.approx(5e-4 * updates, rel=0.05)
    logged = (shell.run.path / "metrics/training.jsonl").read_text()
    assert '"gap"' in logged
    assert '"episode_step"' in logged
