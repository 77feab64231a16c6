"""The scripts in the docs."""

import re

import pytest
from driving import COIN, EXAMPLES, OPTIMISED, REPOSITORY, each_launch, needs_stack

PLUG_INS = (
    "intrinsic.reward=count_bonus:CountBonus",
    "intrinsic.options.bits=5",
    "network.torso=residual_torso:ResidualTorso",
    "network.torso_options.width=12",
)


def last_row_with(run, key):
    return [row for row in run.metrics("training") if key in row][-1]


@each_launch
def test_a_reward_and_a_torso_of_ones_own_are_trained_logged_and_saved(shell, launch):
    shell.train(*COIN, "--launch", launch, "--set", *PLUG_INS).expect_exit(0)
    run = shell.run
    counts = run.weights["intrinsic_statistics/counts"]
    assert counts.shape == (32,)
    assert counts.sum() == run.saved_progress["learner_updates"] * 4 * 2  # Batch × transitions.
    assert run.weights["q/extrinsic/residual_torso/linear/w"].shape == (4, 12)
    assert 0 < last_row_with(run, "active_units")["active_units"] < 1
    assert last_row_with(run, "buckets_seen")["buckets_seen"] > 1
    assert "visits" in last_row_with(run, "intrinsic_reward")


def test_a_reward_learns_from_sequences_with_our_encoder(shell):
    reward = ("intrinsic.reward=disagreement:Disagreement", "intrinsic.options.models=3")
    shell.train(*COIN, "--launch", "single", "--set", *reward).expect_exit(0)
    run = shell.run
    assert run.weights["intrinsic_params/mlp/~/linear_1/w"].shape == (3, 64, 32)
    assert run.weights["intrinsic_statistics/inputs/updates"] == run.summary["learner_updates"]
    assert last_row_with(run, "plug_in_loss")["plug_in_loss"] > 0
    assert last_row_with(run, "intrinsic_reward")["intrinsic_reward"] > 0


def test_a_gymnasium_environment_trains_logs_its_info_and_deploys(shell):
    task = ("--env", "corridor:make", "--set", "env.options.length=3")
    shell.train(*COIN, *task, "--launch", "single").expect_exit(0)
    row = last_row_with(shell.run, "info/correct")
    assert row["episode_length"] == 4
    assert abs(row["episode_return"] - (2 * row["info/correct"] - 1)) < 1e-9
    played = shell.python(EXAMPLES / "deploy.py", shell.run.path).expect_exit(0)
    assert played.stdout in ("Return 1\n", "Return -1\n")


@needs_stack
@pytest.mark.claim
def test_the_agent_solves_catch_under_the_environment_loop(shell):
    command = shell.python(
        EXAMPLES / "environment_loop.py", "small", 20_000, **OPTIMISED
    ).expect_exit(0)
    assert float(re.findall(r"Return (\S+) after \d+ updates", command.stdout)[0]) > 0.8


@needs_stack
@pytest.mark.long
def test_the_program_runs_as_threads_under_stock_launchpad(shell):
    script, run = REPOSITORY / "launch/stock_launchpad.py", shell.run
    settings = ("--run_dir", run.path, "--config", "debug", "--steps", 2000)
    command = shell.python(script, *settings, "--lp_launch_type=local_mt").expect_exit(0)
    assert not command.living()
    assert run.summary["status"] == "finished"
    assert run.saved_progress["learner_updates"] > 0
