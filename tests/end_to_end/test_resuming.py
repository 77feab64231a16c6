"""Running the same command again, on directories of every released format."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from driving import COIN, ENDLESS, REPOSITORY, Run, contents, each_launch, needs_stack

import agent57_acme as a57

SINGLE = ("--launch", "single")
STORED = REPOSITORY / "tests/data/runs"


def restored_sequences(command):
    return int(re.findall(r"Restored ([\d,]+) sequences", command.stdout)[0].replace(",", ""))


@pytest.mark.parametrize(
    "name", ["format_1", "format_2_single", pytest.param("format_2_local_mp", marks=needs_stack)]
)
def test_a_stored_run_plays_and_continues(shell, name):
    before = Run(STORED / name)
    run, steps = shell.copy_run(before), before.summary["env_steps"]
    assert a57.load_policy(run.path).select_action(np.zeros(4, np.float32)) in range(4)
    launch = SINGLE if name == "format_1" else ()
    # Too few steps to refill replay, so any update is from the restored one.
    command = shell.train("--config", run.path / "config.toml", "--steps", steps + 40, *launch)
    assert f"Resuming at {steps:,} steps" in command.expect_exit(0).stdout
    assert run.saved_progress["env_steps"] >= steps + 40
    if name == "format_1":  # It has no replay, so nothing changes the learner's state.
        for file in ("weights.safetensors", "learner.safetensors"):
            assert (run.checkpoint / file).read_bytes() == (before.checkpoint / file).read_bytes()
        return
    assert restored_sequences(command) > 40
    assert len(list(run.path.glob("replay/[0-9]*"))) == 1
    for node, bandits in before.saved_bandits.items():
        for earlier, later in zip(bandits, run.saved_bandits[node], strict=True):
            assert later[: len(earlier)] == earlier != []


@each_launch
def test_actors_capacity_and_the_place_of_replay_may_change(shell, launch):
    before = Run(STORED / f"format_2_{launch}")
    run, elsewhere = shell.copy_run(before), shell.folder / "scratch"
    elsewhere.mkdir()
    (elsewhere / "precious").write_text("mine")
    changes = ("replay.capacity=80", f"run.replay_directory={elsewhere}", "--actors", 2)
    command = shell.train("--config", run.path / "config.toml", "--steps", 2000, "--set", *changes)
    assert 20 <= restored_sequences(command.expect_exit(0)) < 30
    assert run.saved_progress["learner_updates"] > before.saved_progress["learner_updates"]
    inherited = before.saved_bandits["actor_0"][0]
    assert run.saved_bandits["actor_1"][0][: len(inherited)] == inherited
    assert (elsewhere / "precious").read_text() == "mine"
    assert len(list(elsewhere.glob("replay-*/[0-9]*"))) == 1
    assert not list(run.path.glob("replay/[0-9]*"))


@each_launch
def test_a_truncated_checkpoint_and_replay_are_passed_over_with_warnings(shell, launch):
    run = shell.copy_run(Run(STORED / f"format_2_{launch}"))
    steps, newest = run.saved_progress["env_steps"], run.path / "checkpoints/00000099"
    shutil.copytree(run.checkpoint, newest)
    (newest / "progress.json").write_text('{"format_version": 2, "env_steps": 900}')
    largest = max(run.path.glob("replay/[0-9]*/*"), key=os.path.getsize)
    for path in (newest / "learner.safetensors", largest):
        path.write_bytes(path.read_bytes()[:-100])
    command = shell.train("--config", run.path / "config.toml", "--steps", 1000).expect_exit(0)
    assert f"Warning: {newest / 'learner.safetensors'} is damaged" in command.stderr
    assert f"Resuming at {steps:,} steps" in command.stdout
    assert f"Warning: replay starts empty, since {largest} is cut short" in command.stdout


@pytest.fixture
def small_disk(shell):
    disk = shell.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@each_launch
def test_a_full_disk_is_a_clear_error_and_the_run_resumes_once_there_is_room(
    small_disk, shell, launch
):
    run = shell.run = Run(small_disk / "run")
    arguments = (*COIN, "--launch", launch, "--set", "run.checkpoint_seconds=1")
    command = shell.train(*arguments, *ENDLESS).wait_for_update(run)
    command.wait_until(lambda: list(run.path.glob("replay/[0-9]*")))
    while command.process.poll() is None:  # Also takes the room that pruning frees.
        with pytest.raises(OSError), (small_disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        command.wait_until(lambda: command.process.poll() or shutil.disk_usage(small_disk).free)
    command.expect_exit(1)
    assert "Cannot write" in command.stderr
    assert "No space left on device" in command.stderr
    assert "Traceback" not in command.stderr
    (small_disk / "filler").unlink()
    saved = run.saved_progress["env_steps"]
    resumed = shell.train(*arguments, "--steps", saved + 8).expect_exit(0)
    assert f"Resuming at {saved:,} steps" in resumed.stdout
    assert resumed.stderr == ""


def test_with_no_whole_checkpoint_nothing_is_overwritten(coin_run, shell):
    weights = shell.copy_run(coin_run[0]).checkpoint / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    before = contents(shell.folder)
    shell.train(*COIN, *SINGLE, "--steps", 4000).expect_refusal(str(weights))
    assert contents(shell.folder) == before
