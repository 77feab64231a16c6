"""Evaluates saved runs, whose weights are random, in this process."""

import contextlib
import shutil

import av
import dm_env
import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import assert_trees_close, debug_networks, random_weights

from agent57_acme.algorithm.learning import learner_shapes
from agent57_acme.config import load_config
from agent57_acme.errors import InputError
from agent57_acme.evaluation import episodes
from agent57_acme.evaluation.evaluate import EvaluationRequest, evaluate
from agent57_acme.evaluation.text import to_text
from agent57_acme.evaluation.video import film
from agent57_acme.evaluation.video.cameras import filmed_batch, to_colour
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory

pytestmark = pytest.mark.slow

CORRIDOR = {"env.name": f"{__name__}:Corridor", "arms.count": 3}


class Corridor(dm_env.Environment):
    """Pays 1 a step, for 2 steps if its seed is even and 20 if it is odd. It is always red."""

    def __init__(self, seed):
        self._length = 20 if seed % 2 else 2
        self._view = np.full((6, 6, 3), (200, 0, 0), np.uint8)

    def reset(self):
        self._left = self._length
        return dm_env.restart(self._view)

    def step(self, action):
        self._left -= 1
        return (dm_env.transition if self._left else dm_env.termination)(1.0, self._view)

    def observation_spec(self):
        return specs.Array((6, 6, 3), np.uint8)

    def action_spec(self):
        return specs.DiscreteArray(2)


def save_run(folder, settings):
    networks, directory = debug_networks(overrides=settings), RunDirectory(folder)
    directory.claim(networks.config, networks.spec)
    shapes = learner_shapes(networks)
    state = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), shapes)
    progress = Progress(env_steps=1234, evaluation_arm=1)
    directory.checkpoints.save(state._replace(weights=random_weights(networks)), progress, {}, 1)
    return folder


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    return save_run(tmp_path_factory.mktemp("corridor"), CORRIDOR)


@pytest.fixture
def moments(monkeypatch):
    """What is written beside each frame."""
    drawn, draw = [], film.draw_frame

    def spy(picture, moment, config):
        drawn.append(moment._replace(intrinsic_rewards=list(moment.intrinsic_rewards)))
        return draw(picture, moment, config)

    monkeypatch.setattr(film, "draw_frame", spy)
    return drawn


def decode(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def test_long_episodes_count_as_often_as_short_ones_over_several_batches(corridor, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_BATCH", 2)
    result = evaluate(EvaluationRequest(corridor, episodes=6))
    assert sorted(result["returns"]) == [2, 2, 2, 20, 20, 20]
    assert (result["mean"], result["arm"], result["cut_short"]) == (11, 1, 0)
    assert "human_normalised" not in result


def test_batches_are_bounded_and_even_and_hold_each_episode_once(corridor, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_BATCH", 3)
    messages = []
    result = evaluate(EvaluationRequest(corridor, episodes=7), tell_progress=messages.append)
    spans = ("1 to 3", "4 to 5", "6 to 7")
    assert messages == [f"Arm 1, episodes {span} of 7: step 0" for span in spans]
    assert result["returns"] in ([2, 20] * 3 + [2], [20, 2] * 3 + [20])  # The seeds count up.


def test_the_best_checkpoint_plays_its_own_weights_on_its_own_arm(corridor, tmp_path, monkeypatch):
    run = shutil.copytree(corridor, tmp_path / "run")
    networks = debug_networks(overrides=CORRIDOR)
    best = random_weights(networks, seed=1)
    RunDirectory(run).checkpoints.save_best(best, Progress(600, evaluation_arm=2), 11.0)
    played = []

    def spy(agent, *arguments):
        played.append(agent.weights)
        return episodes.play_episodes(agent, *arguments)

    monkeypatch.setattr("agent57_acme.evaluation.evaluate.play_episodes", spy)
    result = evaluate(EvaluationRequest(run, episodes=2, checkpoint="best"))
    assert (result["checkpoint"], result["arm"]) == ({"which": "best", "env_steps": 600}, 2)
    assert "best, after 600 steps" in to_text(result)
    assert evaluate(EvaluationRequest(run, episodes=2))["checkpoint"]["env_steps"] == 1234
    assert_trees_close(played, [best, random_weights(networks)], rtol=0, atol=0)


def test_all_arms_are_compared_and_filmed_in_turn(corridor, tmp_path, moments):
    result = evaluate(
        EvaluationRequest(corridor, episodes=2, arm="all", video=tmp_path / "all.mp4")
    )
    assert [scores["arm"] for scores in result["arms"]] == [0, 1, 2]
    assert result["arm"] == 1
    endings = [(moment.arm, moment.score) for moment in moments if moment.ending]
    assert endings == [(scores["arm"], scores["returns"][0]) for scores in result["arms"]]
    table = [line.split() for line in to_text(result).splitlines()[-4:-1]]
    assert [(row[0], row[3]) for row in table] == [("0", "11"), ("*1", "11"), ("2", "11")]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".gif"])
def test_a_video_has_a_frame_for_each_step_in_colour(corridor, tmp_path, suffix):
    path = tmp_path / f"a:b{suffix}"
    length = evaluate(EvaluationRequest(corridor, episodes=2, video=path))["returns"][0]
    frames = decode(path)
    assert len(frames) == length + 10  # The last frame stays for a second.
    np.testing.assert_allclose(frames[-1][200, 200], (200, 0, 0), atol=8)
    assert frames[-1][84:122, -272:].max() > 200  # The score, in white.


def test_an_atari_video_shows_the_first_reported_episode_and_changes_no_score(tmp_path, moments):
    run = save_run(tmp_path / "run", {"env.name": "pong"})
    overrides = {"env.name": "ms_pacman", "env.sticky_actions": 0.25, "evaluation.max_steps": 110}
    overrides["evaluation.epsilon"] = 1.0
    filmed = evaluate(EvaluationRequest(run, 2, overrides=overrides, video=tmp_path / "game.mp4"))
    assert evaluate(EvaluationRequest(run, 2, overrides=overrides)) == {**filmed, "video": None}
    assert [moment.step for moment in moments] == list(range(111))
    assert (moments[-1].score, moments[-1].ending) == (filmed["returns"][0], "cut short")
    assert filmed["returns"][0] > 0
    assert max(moments[-1].intrinsic_rewards) > 0
    assert filmed["human_normalised"] == pytest.approx((filmed["mean"] - 307.3) / (6951.6 - 307.3))

    filmed["info"] = {"score_wraps": [0, 2], "rooms": [3, 1]}
    text = " ".join(to_text(filmed).split())
    for phrase in (
        'Training had env="pong"',
        "The paper has sticky_actions=0.0",
        "Cut short 2 of 2 episodes",
        "Score wrapped in 1 of 2 episodes",
        "Rooms visited 3 1",
    ):
        assert phrase in text


def test_gymnasium_is_filmed_through_render():
    pytest.importorskip("pygame")
    config = load_config("", {"env.name": "gym:CartPole-v1"})
    with contextlib.closing(filmed_batch(config, 2, 0, 1)) as batch:
        batch.reset()
        assert (batch.picture().shape, batch.steps_per_second) == ((400, 600, 3), 50)


def test_numbers_become_colours():
    assert to_colour(np.array([[-1.0, 3.0]])).tolist() == [[[0, 0, 0], [255, 255, 255]]]
    assert to_colour(np.array([[[0.2, 1.0]]])).tolist() == [[[51, 255, 0]]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"episodes": 0}, "--episodes takes 1 to"),
        ({"arm": "3"}, "--arm takes 0 to 2, 'best' or 'all'"),
        ({"arm": "-1"}, "--arm takes 0 to 2, 'best' or 'all'"),
        ({"checkpoint": "best"}, "holds no best weights"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"overrides": {"env.name": "random_coin"}}, r"float32\[4\] .* trained on .*\[6, 6, 3\]"),
        ({"video": "absent/a.mp4"}, "Cannot write the video"),
        ({"video": "a.txt"}, "ends in .mp4"),
        ({"video": "a.mp4", "overrides": {"env.name": "random_coin"}}, "--video needs Atari"),
    ],
)
def test_a_bad_request_is_refused_before_any_play(corridor, tmp_path, fields, message):
    video = {"video": tmp_path / fields["video"]} if "video" in fields else {}
    with pytest.raises(InputError, match=message):
        evaluate(EvaluationRequest(corridor, **{"episodes": 2, **fields, **video}), 1, pytest.fail)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("", "There is no directory"),
        ("checkpoints", "no checkpoint"),
    ],
)
def test_an_incomplete_run_is_refused_and_an_old_video_kept(corridor, tmp_path, missing, message):
    run, video = shutil.copytree(corridor, tmp_path / "run"), tmp_path / "old.mp4"
    (run / missing).rename(tmp_path / "elsewhere")
    video.write_bytes(b"old")
    with pytest.raises(InputError, match=message):
        evaluate(EvaluationRequest(run, episodes=2, video=video))
    assert video.read_bytes() == b"old"


@pytest.mark.parametrize("missing", ["config.toml", "spec.json"])
def test_a_lost_file_is_named_and_its_copy_used(corridor, tmp_path, capsys, missing):
    run = shutil.copytree(corridor, tmp_path / "run")
    (run / missing).unlink()
    assert sorted(evaluate(EvaluationRequest(run, episodes=2))["returns"]) == [2, 20]
    assert f"{missing} is damaged" in capsys.readouterr().err
