"""Bad input gets one message and status 2, and nothing is written."""

import re

import pytest
from driving import AGENT57, COIN, HAS_STACK, LIST_IMPORTS, PONG, STACK, contents, each_launch

MISTAKES = {
    "game": ("--env pnog", "'pnog'", "'pong'"),
    "task": ("--env random_con", "'random_con'", "'random_coin'"),
    "preset": ("--config ngu,smal", "'smal'", "'small'"),
    "file": ("--config absent.toml", "absent.toml"),
    "key": ("--set learner.batchsize=8", "learner.batchsize", "'learner.batch_size'"),
    "section": ("--set actor.batch_size=8", "actor.batch_size", "'learner.batch_size'"),
    "no value": ("--set learner.batch_size", "section.key=value"),
    "type": ("--set learner.batch_size=many", "learner.batch_size", "integer"),
    "range": ("--set actor.epsilon=1.5", "actor.epsilon", "1.5"),
    "choice": ("--launch singel", "singel", "'single'"),
    "steps": ("--steps -5", "run.steps", "-5"),
    "contradiction": ("--set intrinsic.reward=none", "network.split", "intrinsic.reward"),
    "deadlock": ("--set replay.min_sequences=5000", "replay.min_sequences", "replay.capacity"),
    "module": ("--env absent_module:make --launch single", "absent_module"),
    "function": ("--env fragile_room:maek --launch single", "'maek'", "'make'"),
}


@pytest.mark.parametrize("kind", MISTAKES)
def test_a_mistake_is_explained(shell, kind):
    arguments, *phrases = MISTAKES[kind]
    shell.train(*COIN, *arguments.split()).expect_refusal(*phrases)
    assert not contents(shell.folder)


def test_a_broken_settings_file_is_named_with_its_line(shell):
    (shell.folder / "mine.toml").write_text("[learner]\nbatch_size = \n")
    shell.train(*COIN, "--config", "mine.toml").expect_refusal("mine.toml", "line 2")
    assert not shell.run.path.exists()


@pytest.mark.parametrize("name", ["run", "run/summary.json"])
def test_a_run_directory_that_holds_something_else_is_left_alone(shell, name):
    other = shell.folder / name
    other.parent.mkdir(exist_ok=True)
    other.write_text('{"status": "precious"}')
    before = contents(shell.folder)
    shell.train(*COIN).expect_refusal(str(shell.run.path), "--run-dir")
    assert contents(shell.folder) == before


@each_launch
@pytest.mark.parametrize("setting", ["learner.device", "actor.device"])
def test_a_missing_gpu_is_an_error_that_says_how_to_get_one(shell, launch, setting):
    command = shell.train(*COIN, "--launch", launch, "--set", f"{setting}=gpu")
    command.expect_refusal(setting, "jax[cuda12]")
    assert not contents(shell.folder)


@each_launch
def test_a_replay_that_cannot_fit_is_refused_with_a_smaller_size(shell, launch):
    sizes = ("--steps", "1e9", "--set", "replay.capacity=1e9", "env.frame_stack=4")
    command = shell.train(*PONG, "--launch", launch, *sizes).expect_refusal("GB", "would fit")
    assert 0 < int(re.findall(r"replay.capacity=(\d+)", command.stderr)[0]) < 1e9
    assert not contents(shell.folder)


@pytest.mark.skipif(HAS_STACK, reason="needs a Python without Acme, Reverb and Launchpad")
def test_local_mp_without_the_acme_stack_says_what_to_do(shell):
    shell.train(*COIN, "--launch", "local_mp").expect_refusal("Python 3.10", "--launch single")
    assert not contents(shell.folder)


@pytest.mark.parametrize("subcommand", [[], ["train"], ["config"]], ids=str)
def test_help_imports_nothing_heavy(shell, subcommand):
    command = shell.start(AGENT57, *subcommand, "--help", **LIST_IMPORTS).expect_exit(0)
    assert command.stdout.startswith("usage: agent57")
    assert "argparse" in command.imported_packages()
    assert not command.imported_packages() & {"jax", "numpy", *STACK}
