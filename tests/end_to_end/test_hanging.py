"""A run saves and stops while its environment hangs. tests/runs/test_stalls.py has more cases."""

import pytest
from driving import COIN, ENDLESS, needs_stack


def hanging(*settings, launch="single"):
    named = ("--env", "hanging_room:HangingRoom", "--launch", launch)
    return *COIN, *ENDLESS, *named, "--set", "evaluation.evaluators=0", "env.workers=0", *settings


def terminate_once_it_hangs(shell, command):
    command.wait_until((shell.folder / "hanging").exists).process.terminate()


def test_the_time_limit_ends_a_step_that_never_returns(shell):
    settings = hanging("env.options.steps=2", "evaluation.final_episodes=0")
    run, command = shell.run, shell.train(*settings, "--minutes", 0.2)
    command.expect_exit(0, seconds=200)
    assert "its step had not returned" in command.stdout
    assert "hanging_room.py:" in (run.path / "logs/notices.txt").read_text()
    assert run.summary["status"] == "interrupted"
    assert run.saved_progress["env_steps"] == 4


def test_a_final_evaluation_that_hangs_fails_a_run_that_is_saved(shell):
    settings = hanging("evaluation.final_episodes=30", "run.stall_seconds=5")
    run, command = shell.run, shell.train(*settings, "--env", "hanging_room:crowded", "--steps", 8)
    command.expect_exit(1, seconds=200)
    assert "its construction had not returned" in run.summary["error"]
    assert run.saved_progress["env_steps"] >= 8


@pytest.mark.parametrize("how", ["deadlock", "deadlock_with_the_gil"])
def test_sigterm_saves_a_run_that_is_stuck_in_native_code(shell, how):
    run, command = shell.run, shell.train(*hanging(f"env.options.how={how}"))
    terminate_once_it_hangs(shell, command)
    command.expect_exit(143, seconds=100)
    assert "its step had not returned" in command.stderr
    assert "hanging_room.py:" in command.stderr
    assert run.summary["status"] == "interrupted"
    assert run.saved_progress["env_steps"] == run.summary["env_steps"] >= 4 * 90
    assert run.saved_progress["learner_updates"] > 0
    assert list(run.path.glob("replay/0*"))
    assert (run.path / "report.html").exists()


@needs_stack
def test_under_launchpad_a_run_stops_though_its_actor_holds_the_gil(shell):
    settings = hanging("env.options.how=deadlock_with_the_gil", launch="local_mp")
    run, command = shell.run, shell.train(*settings, "run.stall_seconds=300")
    terminate_once_it_hangs(shell, command)
    command.expect_exit(143, seconds=100)
    assert run.summary["status"] == "interrupted"
    assert run.weights
    assert "the environment of actor_0 has stalled: its step" in command.stdout
    assert "hanging_room.py" in (run.path / "logs/actor_0.log").read_text()
    assert not command.living()
