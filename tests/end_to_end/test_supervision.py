"""Nodes that die or stall, and environments that misbehave."""

import os
import signal

import pytest
from driving import COIN, ENDLESS, each_launch, needs_stack

NO_EVALUATOR = ("--set", "evaluation.evaluators=0")


def faulty(fault):
    return "--env", "fragile_room:make", *NO_EVALUATOR, f"env.options.fault={fault}"


@needs_stack
def test_dead_and_frozen_players_are_restarted_with_their_bandits(shell):
    run, settings = shell.run, ("bandit.window=60000", "bandit.shared=true", "run.stall_seconds=50")
    command = shell.train(*COIN, *ENDLESS, "--set", "env.options.max_steps=4", *settings)
    command.wait_for_update(run).wait_until(lambda: run.summary["episodes"] > 1000)
    first = run.node_pids()
    os.kill(first["actor_0"], signal.SIGKILL)
    os.kill(first["evaluator_0"], signal.SIGSTOP)
    command.wait_until(lambda: "The evaluator_0 node stalled" in command.stdout)
    command.wait_until(lambda: run.node_pids()["evaluator_0"] != first["evaluator_0"])
    steps = run.summary["env_steps"]
    command.wait_until(lambda: run.summary["env_steps"] > steps)
    assert "The actor_0 node was killed by SIGKILL" in command.stdout
    assert not {first["actor_0"], first["evaluator_0"]} & command.living()
    command.process.terminate()
    command.expect_exit(143)
    (history,) = run.saved_bandits["actor_0"]
    assert len(history) > run.summary["episodes"] - 1000 + 500  # Those before the kill are in it.
    assert run.saved_bandits["evaluator_0"][0]


@needs_stack
@pytest.mark.parametrize(
    ("node", "number", "cause"),
    [
        ("learner", signal.SIGKILL, "was killed by SIGKILL"),
        ("learner", signal.SIGTERM, "exited with status 1"),
        ("replay", signal.SIGKILL, "was killed by SIGKILL"),
        ("replay", signal.SIGSTOP, "stalled"),
    ],
)
def test_a_dead_or_stalled_learner_or_replay_stops_the_run(shell, node, number, cause):
    run = shell.run
    command = shell.train(*COIN, *ENDLESS, *NO_EVALUATOR, "run.stall_seconds=50")
    pid = command.wait_for_update(run) and run.node_pids()[node]
    assert pid in command.living()
    os.kill(pid, number)
    command.expect_exit(1)
    assert f"The {node} node {cause}" in command.stderr
    assert (run.path / f"logs/{node}.log").read_text().splitlines()[-1] in command.stderr
    assert run.summary["status"] == "failed"
    assert not command.living()
    if (node, number) != ("learner", signal.SIGKILL):
        assert run.saved_progress["learner_updates"] > 0


@each_launch
def test_an_environment_that_keeps_raising_stops_the_run_and_shows_its_error(shell, launch):
    command = shell.train(
        *COIN, *ENDLESS, *faulty("raise"), "run.max_restarts=2", "--launch", launch
    )
    command.expect_exit(1)
    assert "OSError: the floor gave way" in command.stderr
    assert "fragile_room.py" in command.stderr
    if launch == "local_mp":
        assert "The actor_0 node exited with status 1. It has had its 2 restarts" in command.stderr
        assert "Restart 2 of 2 comes in 1 s" in command.stdout
    assert shell.run.summary["status"] == "failed"
    assert shell.run.weights
    assert not command.living()


@needs_stack
def test_an_actor_stuck_in_its_environment_is_blamed_and_the_starved_learner_is_not(shell):
    limits = ("run.max_restarts=0", "run.stall_seconds=40")
    command = shell.train(*COIN, *ENDLESS, *faulty("hang"), *limits).expect_exit(1)
    assert "The actor_0 node stalled: it got nowhere" in command.stderr
    assert "fragile_room.py" in (shell.run.path / "logs/actor_0.log").read_text()
    command.wait_until(lambda: not command.living(), seconds=10)  # Nor is its simulator left.


@needs_stack
def test_a_learner_that_hangs_while_replay_has_batches_stops_the_run(shell):
    stuck = ("intrinsic.reward=stuck_reward:StuckReward", "run.stall_seconds=40")
    command = shell.train(*COIN, *ENDLESS, *NO_EVALUATOR, *stuck).expect_exit(1)
    assert "The learner node stalled: it got nowhere" in command.stderr
    assert "stuck_reward.py" in (shell.run.path / "logs/learner.log").read_text()


@each_launch
def test_a_nan_reward_ends_the_run_at_once_and_is_named(shell, launch):
    command = shell.train(*COIN, *ENDLESS, *faulty("bad_reward"), "--launch", launch).expect_exit(2)
    assert "Environment 'fragile_room:make': reward holds nan" in command.stderr
    assert "Traceback" not in command.stderr
    assert "Restart" not in command.stdout


@each_launch
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_good_checkpoint(
    coin_run, shell, launch
):
    run = shell.copy_run(coin_run[0])
    wild = ("--set", "learner.learning_rate=1e38", "run.checkpoint_seconds=1000")
    command = shell.train(*COIN, *ENDLESS, *wild, "--launch", launch, "--discard-replay")
    command.expect_exit(1)
    assert "finite" in command.stderr or "nan" in command.stderr
    assert "Traceback" not in command.stderr
    assert run.saved_progress == coin_run[0].saved_progress
