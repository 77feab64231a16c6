import json

import jax
import numpy as np
import pytest
from helpers import assert_trees_close, debug_networks, random_weights

from agent57_acme.algorithm.bandit import SlidingWindowBandit, restore_bandits
from agent57_acme.algorithm.learning import learner_shapes
from agent57_acme.errors import InputError
from agent57_acme.runs.checkpoints import Checkpoints, Progress
from agent57_acme.runs.files import append_line

FILES = ["weights.safetensors", "learner.safetensors", "progress.json", "bandits.json"]


def state(number):
    shapes = learner_shapes(debug_networks())
    return jax.tree.map(lambda part: np.full(part.shape, number, part.dtype), shapes)


@pytest.fixture
def checkpoints(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for number in (1, 2, 3):
        checkpoints.save(state(number), Progress(100 * number), {"actor_0": [[[number, 0.5]]]}, 2)
    return checkpoints


def test_the_newest_are_kept_and_load_exactly(checkpoints, tmp_path):
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00000002", "00000003"]
    assert_trees_close(checkpoints.load_learner(debug_networks()), state(3), rtol=0, atol=0)
    assert checkpoints.load_progress() == Progress(300, learner_updates=3)
    assert checkpoints.load_bandits() == {"actor_0": [[[3, 0.5]]]}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kept", [None, 0, -3], ids=["missing", "empty", "cut short"])
def test_a_damaged_checkpoint_gives_way_whole_to_the_one_before(
    checkpoints, tmp_path, capsys, name, kept
):
    path = tmp_path / "00000003" / name
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    assert checkpoints.load_progress().env_steps == 200
    assert checkpoints.load_bandits() == {"actor_0": [[[2, 0.5]]]}
    checkpoints.set_aside_damaged()
    (warning,) = capsys.readouterr().err.splitlines()
    assert str(path) in warning
    assert "checkpoint 2 is used" in warning
    checkpoints.save(state(4), Progress(400), {}, keep=2)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["00000002", "00000003.damaged", "00000004"]


def test_a_later_format_is_refused_and_not_taken_for_damage(checkpoints, tmp_path):
    (tmp_path / "00000003/progress.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        checkpoints.load_progress()


def test_a_state_that_is_not_finite_replaces_nothing(checkpoints):
    broken = state(4)
    jax.tree.leaves(broken.target)[0].flat[0] = np.nan
    with pytest.raises(FloatingPointError):
        checkpoints.save(broken, Progress(400), {}, keep=1)
    assert checkpoints.load_progress().env_steps == 300


def test_the_best_weights_outlast_pruning(checkpoints):
    networks = debug_networks()
    checkpoints.save_best(random_weights(networks), Progress(150, evaluation_arm=5), -2.5)
    checkpoints.save(state(4), Progress(400), {}, keep=1)
    weights, progress = checkpoints.load_policy(networks, "best")
    assert_trees_close(weights, random_weights(networks), rtol=0, atol=0)
    assert (progress.evaluation_arm, checkpoints.best_return()) == (5, -2.5)


@pytest.mark.parametrize("episodes", [2, 7, 30])
def test_a_restored_bandit_chooses_as_the_saved_one_would(episodes):
    saved, restored = (SlidingWindowBandit(4, 10, 0, 1, np.random.default_rng(0)) for _ in "ab")
    payoffs = np.random.default_rng(1).normal(size=episodes + 20).tolist()
    for payoff in payoffs[:episodes]:
        saved.record(saved.choose(), payoff)
    restore_bandits([restored], [json.loads(json.dumps(saved.history()))])
    for payoff in payoffs[episodes:]:
        arm = saved.choose()
        assert (restored.choose(), restored.best_arm()) == (arm, saved.best_arm())
        for bandit in (saved, restored):
            bandit.record(arm, payoff)


def test_a_row_after_a_torn_one_has_a_line_of_its_own(tmp_path):
    path = tmp_path / "rows"
    append_line(path, "one")
    path.write_text(path.read_text() + "tw")
    append_line(path, "three")
    assert path.read_text() == "one\ntw\nthree\n"
