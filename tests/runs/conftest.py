import functools

import pytest
from tiny_runs import copy_of, train_tiny

import agent57_acme as a57
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.api import training
from agent57_acme.runs import checkpoints
from agent57_acme.system import machine
from agent57_acme.system.terminal import forget_warnings

_weight_shapes = functools.cache(Networks.weight_shapes)
_learner_shapes = functools.cache(checkpoints.learner_shapes)
_shared_run = []


@pytest.fixture
def quick_training(monkeypatch, tmp_path):
    """For training in this process, whose JAX settings and home must stay as they are.

    It also skips the report and remembers shapes, which take most of a tiny run's time.
    """
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(machine, "prepare_process", lambda *arguments, **options: None)
    monkeypatch.setattr(training, "write_run_report", lambda path: None)
    monkeypatch.setattr(Networks, "weight_shapes", _weight_shapes)
    monkeypatch.setattr(checkpoints, "learner_shapes", _learner_shapes)
    forget_warnings()


@pytest.fixture
def run(quick_training, tmp_path_factory, tmp_path, capsys):
    """A copy of a finished run with two checkpoints, after 200 and 300 steps."""
    if not _shared_run:
        first = train_tiny(tmp_path_factory.mktemp("tiny"))
        _shared_run.append(a57.train(run_dir=first, steps=300))
        capsys.readouterr()
    return copy_of(_shared_run[0], tmp_path / "run")
