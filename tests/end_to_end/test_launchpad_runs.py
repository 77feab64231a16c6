"""Whole runs under Launchpad, with a real Reverb server."""

import math
import re
import shutil

import jax
import numpy as np
import pytest
from driving import AGENT57, COIN, OPTIMISED, PONG, REPOSITORY, needs_stack

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.algorithm.learning import initial_learner_state
from agent57_acme.runs.arrays import name_arrays
from agent57_acme.runs.directory import RunDirectory

pytestmark = needs_stack


@pytest.fixture(scope="module")
def pong(make_shell):
    with make_shell() as shell:
        command = shell.train(*PONG).expect_exit(0)
        assert not command.living()
        yield shell.run, command


def test_summary_describes_the_finished_run(pong):
    run, _ = pong
    summary = run.summary
    assert (summary["status"], summary["stopped_by"]) == ("finished", "steps")
    assert 2000 <= summary["env_steps"] <= 2000 + 2 * 4  # Each actor may finish its batch of 4.
    assert summary["learner_updates"] == run.saved_progress["learner_updates"]
    assert summary["env_steps"] == run.saved_progress["env_steps"]
    assert summary["episodes"] == 0  # 250 steps each, and a game of Pong takes over 750.
    assert summary["seconds"] > 0
    assert summary["eval_return"] == np.mean(run.metrics("evaluation")[-1]["returns"])
    assert summary["versions"]["jax"] == jax.__version__
    assert {"dm-acme", "dm-reverb", "dm-launchpad", "ale-py"} < set(summary["versions"])


@pytest.mark.long
def test_the_limiter_holds_the_learner_to_the_replay_ratio(shell):
    settings = ("--launch", "local_mp", "--steps", 16_000, "--set", "replay.samples_per_insert=2")
    shell.train(*COIN, *settings).expect_exit(0)
    summary = shell.run.summary
    # An episode's first step is stored but not counted. Each block of 4 steps ends a sequence,
    # which is sampled twice, in batches of 4: about 2,000 updates.
    sequences = (summary["env_steps"] + summary["episodes"]) / 4
    # At the end 8 blocks end no sequence, and 49 sequences may wait in the actor's writer. The
    # limiter lets 2 × 16 + 16 samples be owed, and up to 6 batches are on their way to an update.
    shortfall = (2 * (8 + 49) + 48) / 4 + 6
    assert 0 <= 2 * sequences / 4 - summary["learner_updates"] <= shortfall


def test_each_node_had_a_process_of_its_own(pong):
    run, command = pong
    pids = run.node_pids()
    assert set(pids) == {"replay", "coordinator", "learner", "actor_0", "actor_1", "evaluator_0"}
    assert len({command.process.pid, *pids.values()}) == 7


def test_the_terminal_shows_progress_and_no_library_noise(pong):
    _, command = pong
    assert re.search(r"2,00\d steps .* updates", command.stdout)
    assert "GB" in command.stdout
    assert command.stderr == ""
    noise = r"(?i)tensorflow|\bgym|\[reverb|\.cc:\d|warning|A\.L\.E|stella"
    assert not re.search(noise, command.stdout)


def test_saved_settings_load_back_unchanged(pong, shell):
    saved = pong[0].path / "config.toml"
    assert shell.start(AGENT57, "config", saved).expect_exit(0).stdout == saved.read_text()


def test_training_moved_every_network_but_the_random_one(pong):
    run, _ = pong
    directory = RunDirectory(run.path)
    networks = Networks(directory.load_spec(), directory.load_config())
    state = jax.jit(initial_learner_state, static_argnums=0)(networks, jax.random.PRNGKey(0))
    first, last = name_arrays(state.weights), run.weights
    assert first.keys() == last.keys()
    matrices = [name for name in first if first[name].ndim > 1]
    still = {name for name in matrices if np.allclose(first[name], last[name], 0, 1e-6)}
    assert still == {name for name in matrices if "target" in name} != set()


def test_a_run_continues_from_its_own_settings_file(pong, shell):
    before, run = pong[0], shell.run
    shutil.copytree(before.path, run.path)
    command = shell.train("--config", run.path / "config.toml", "--steps", 2800).expect_exit(0)
    assert f"Resuming at {before.summary['env_steps']:,} steps" in command.stdout
    assert 2800 <= run.summary["env_steps"] <= 2808
    # 800 steps pay for about 50 updates, so a learner that began again would be behind.
    assert run.saved_progress["learner_updates"] > before.saved_progress["learner_updates"]


def test_the_learner_trains_on_two_devices(shell):
    shell.train(*COIN, "--set", "learner.devices=2").expect_exit(0)
    assert shell.run.saved_progress["learner_updates"] > 60
    assert math.isfinite(
        [row for row in shell.run.metrics("training") if "loss" in row][-1]["loss"]
    )


@pytest.mark.long
def test_the_program_ends_properly_under_stock_launchpad(shell):
    script, run = REPOSITORY / "launch/stock_launchpad.py", shell.run
    command = shell.python(script, "--run_dir", run.path, "--config", "debug", "--steps", 2000)
    command.expect_exit(0).wait_until(lambda: not command.living())
    assert run.summary["status"] == "finished"
    assert run.summary["eval_return"] is not None
    assert run.saved_progress["env_steps"] >= 2000
    assert run.saved_progress["learner_updates"] > 0


@pytest.mark.timeout(1000)
@pytest.mark.claim
def test_the_task_of_make_run_is_learnt(shell):
    task = ("--env", "random_coin", "--config", "small", "--set", "run.target_return=0.9")
    command = shell.train(*task, "--seed", 0, "--minutes", 14, **OPTIMISED).expect_exit(
        0, seconds=960
    )
    summary = shell.run.summary
    assert (summary["status"], summary["stopped_by"]) == ("finished", "target"), command.stdout
    assert "replay" in shell.run.node_pids()
    assert shell.run.metrics("evaluation")[0]["mean"] < 0.5
    assert summary["eval_return"] > 0.75  # Over 100 new episodes.
    shown = [float(score) for score in re.findall(r"  evaluation ([\d.]+)", command.stdout)]
    assert shown[0] < shown[-1]
