import jax
import numpy as np
import pytest
from helpers import debug_config, debug_networks

from agent57_acme.algorithm.learning import learner_shapes
from agent57_acme.errors import InputError
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.training.start import finished_notice


def finished_run(path, config):
    directory, networks = RunDirectory(path), debug_networks()
    directory.claim(config, networks.spec)
    state = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), learner_shapes(networks))
    directory.checkpoints.save(state, Progress(5), {}, keep=1)
    with directory.saved_replay(config).replace() as folder:
        (folder / "data").write_text("abc")
    directory.update_summary(status="finished")
    return directory


def test_one_process_may_resume_its_finished_run_but_not_its_running_one(tmp_path):
    config = debug_config(overrides={"intrinsic.options": {"shape": (3, 3)}})  # A list in TOML.
    directory = finished_run(tmp_path, config)
    directory.claim(config, debug_networks().spec)
    with pytest.raises(InputError, match="Another run"):
        directory.claim(config, debug_networks().spec)


def test_an_option_that_cannot_be_saved_is_refused_before_anything_is(tmp_path):
    config = debug_config(overrides={"env.options": {"side": None}})
    with pytest.raises(InputError, match=r"env\.options"):
        RunDirectory(tmp_path / "run").claim(config, debug_networks().spec)
    assert not list(tmp_path.iterdir())


def test_replay_kept_elsewhere_follows_a_run_that_has_moved(tmp_path):
    config = debug_config(overrides={"run.replay_directory": str(tmp_path / "scratch")})
    moved = RunDirectory(finished_run(tmp_path / "old", config).path.rename(tmp_path / "new"))
    moved.claim(config, debug_networks().spec)
    restored = moved.saved_replay(config).restore(lambda path: len((path / "data").read_text()))
    assert restored == "Restored 3 sequences of replay."


@pytest.mark.parametrize(
    ("stopped_by", "changes", "to_raise"),
    [
        ("target", {}, "run.target_return"),
        ("target", {"run.steps": 10**6, "run.minutes": 5}, "run.target_return"),
        ("target", {"run.target_return": 0.5}, "run.target_return"),
        ("target", {"run.target_return": 0.95}, None),
        ("target", {"run.target_return": float("inf")}, None),
        ("target", {"run.target_streak": 4}, None),
        ("target", {"run.steps": 5}, "--steps and run.target_return"),
        ("target", {"run.steps": 5, "run.target_return": 0.95}, "--steps"),
        ("steps", {"run.steps": 5}, "--steps"),
        ("steps", {"run.steps": 6}, None),
        ("minutes", {"run.steps": 0, "run.minutes": 1}, None),
    ],
)
def test_a_finished_run_goes_on_only_if_more_is_asked(tmp_path, stopped_by, changes, to_raise):
    goal = {"run.target_return": 0.9}
    directory = finished_run(tmp_path, debug_config(overrides=goal))
    directory.update_summary(stopped_by=stopped_by)
    asked = debug_config(overrides=goal | changes)
    notice = f"{tmp_path} has finished at 5 steps. Raise {to_raise} to continue it."
    notice += " Steps count from the start of the run." * ("--steps" in str(to_raise))
    assert finished_notice(directory, asked) == (to_raise and notice)
    directory.update_summary(status="running")  # As a kill leaves it.
    assert finished_notice(directory, asked) is None
