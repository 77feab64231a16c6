"""What `make run` would start, and whether the lock file satisfies setup.py."""

import importlib.metadata
import shutil

import pytest
from driving import REPOSITORY, needs_stack
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

TASK = "--env random_coin --config small --set run.target_return=0.9"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("arguments", "defaults"),
    [
        ("", TASK),
        ("--seed 1", TASK),
        ("--env pong --config fast,laptop", ""),
        ("--env=pong", ""),
        ("--set env.name=pong", ""),
        ("--config mine.toml,debug", ""),
    ],
)
def test_make_run_adds_its_task_unless_given_one(shell, arguments, defaults):
    make = ("make", "--dry-run", "--silent", "--directory", REPOSITORY, "BUILT=")
    command = shell.start(*make, "run", f"ARGS={arguments}", MAKEFLAGS="").expect_exit(0)
    assert command.stdout.split() == f".venv/bin/agent57 train {defaults} {arguments}".split()


@needs_stack
def test_the_lock_file_satisfies_every_requirement():
    lines = (REPOSITORY / "requirements.lock").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.lstrip().startswith("#"))
    for requirement in map(Requirement, importlib.metadata.requires("agent57-acme")):
        if not requirement.marker or requirement.marker.evaluate({"extra": "dev"}):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier
