import contextlib

import ale_py
import numpy as np
import pytest
from ale_py import roms

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.games import published_scores
from agent57_acme.environments.atari.score_wraps import SCORE_MODULUS, unwrap
from agent57_acme.environments.atari.vector import AtariBatch, make_emulator

pytestmark = pytest.mark.slow

FIRST, MID, LAST = range(3)
NOOP, FIRE, LEFT = 0, 1, 4


def atari(game, size=1, seed=0, **settings):
    return contextlib.closing(AtariBatch(game, EnvConfig(**settings), size, seed, threads=2))


def step(batch, action=NOOP):
    batch.send(np.full(batch.size, action, np.int32))
    return batch.receive()


def test_a_step_is_4_frames_and_an_episode_starts_after_0_to_30_no_ops():
    with contextlib.closing(make_emulator("pong", EnvConfig(), 1, 1)) as emulator:
        starts = [int(emulator.reset(seed=0)[1]["episode_frame_number"][0])]
        starts += [int(emulator.reset()[1]["episode_frame_number"][0]) for _ in range(150)]
        info = [emulator.step(np.zeros(1, np.int32))[-1] for _ in range(3)]
    assert (min(starts), max(starts)) == (0, 30)
    assert [i["episode_frame_number"][0] - starts[-1] for i in info] == [4, 8, 12]


def test_a_400_frame_cap_truncates_after_100_steps_and_keeps_the_discount():
    with atari("pong", max_frames=400, max_noops=0) as batch:
        steps = [batch.reset(), *(step(batch) for _ in range(102))]
    assert [s.step_type[0] for s in steps] == [FIRST] + [MID] * 99 + [LAST, FIRST, MID]
    assert all(s.discount[0] == 1 for s in steps)


def test_only_the_last_life_terminates_and_only_that_environment_restarts():
    with atari("breakout", size=2, max_noops=0) as batch:
        batch.reset()
        steps = [step(batch, [FIRE, NOOP]) for _ in range(200)]  # The second never serves.
    assert all(s.step_type[1] == MID for s in steps)
    end = next(t for t, s in enumerate(steps) if s.step_type[0] != MID)
    assert end > 100  # A ball is lost every 25 steps or so.
    assert all(s.discount[0] == 1 for s in steps[:end])
    assert [field[0] for field in steps[end][:3]] == [LAST, 0, 0]
    assert [field[0] for field in steps[end + 1][:3]] == [FIRST, 0, 1]


def test_a_reset_right_after_a_last_step_starts_one_whole_episode():
    with atari("pong", max_frames=12, max_noops=0) as batch:
        for _ in range(2):
            steps = [batch.reset(), *(step(batch) for _ in range(3))]
            assert [s.step_type[0] for s in steps] == [FIRST, MID, MID, LAST]


def test_rewards_are_not_clipped():
    with atari("ms_pacman") as batch:
        batch.reset()
        assert {float(step(batch, LEFT).reward[0]) for _ in range(100)} == {0, 10}


def inject_rewards(monkeypatch, rewards):
    """Makes ALE give `rewards`, a row for each step."""
    rows, recv = iter(rewards), ale_py.vector_env.AtariVectorEnv.recv

    def rigged(emulator):
        frames, _, *rest = recv(emulator)
        return frames, np.array(next(rows), np.int32), *rest

    monkeypatch.setattr(ale_py.vector_env.AtariVectorEnv, "recv", rigged)


def test_a_wrapped_score_gives_the_true_reward_and_is_counted_for_its_episode(monkeypatch):
    inject_rewards(monkeypatch, [[-999_500, 50], [-999_950, 0], [0, 0]])
    with atari("asterix", size=2, max_frames=8) as batch:
        batch.reset()
        assert [step(batch).reward.tolist() for _ in range(2)] == [[500, 50], [50, 0]]
        assert [batch.info(e) for e in range(2)] == [{"score_wraps": 2}, {"score_wraps": 0}]
        assert step(batch).step_type[0] == FIRST
        assert batch.info(0) == {"score_wraps": 0}


@pytest.mark.parametrize(
    ("game", "penalty"), [("pitfall", -100), ("private_eye", -101_600), ("skiing", -10_000)]
)
def test_a_real_penalty_is_left_alone(monkeypatch, game, penalty):
    inject_rewards(monkeypatch, [[penalty]])
    with atari(game) as batch:
        batch.reset()
        assert step(batch).reward[0] == penalty
        assert not batch.info(0).get("score_wraps")


@pytest.mark.parametrize(
    ("game", "highest_score", "points"),
    [
        ("video_pinball", {48: 0x99, 50: 0x99, 52: 0x99}, 1),
        ("wizard_of_wor", {6: 0x99, 8: 0x19}, 100),
        ("atlantis", {33: 0x99, 34: 0x99, 35: 0x99}, 200),
    ],
)
def test_the_modulus_is_where_the_real_game_rolls_over(game, highest_score, points):
    ale, rng = ale_py.ALEInterface(), np.random.default_rng(0)
    ale.setInt("random_seed", 0)
    ale.setInt("frame_skip", 4)
    ale.loadROM(roms.get_rom_path(game))
    actions = ale.getMinimalActionSet()
    rewards = (ale.act(actions[rng.integers(len(actions))]) for _ in range(500))
    for _ in range(60):
        next(rewards)
    for address, digits in highest_score.items():
        ale.setRAM(address, digits)
    fall = next(reward for reward in rewards if reward < 0)
    assert unwrap(np.array(fall), SCORE_MODULUS[game]) == (points, True)


def test_only_real_games_have_a_modulus():
    assert set(SCORE_MODULUS) < set(published_scores())


def trajectories(seed, size):
    """Returns each environment's frames, over a few short episodes."""
    with atari("freeway", size, seed, max_frames=80) as batch:
        steps = [batch.reset(), *(step(batch, action % 18) for action in range(60))]
    return [np.array([s.observation[e] for s in steps]).tobytes() for e in range(size)]


def test_seeds_count_up_from_0_and_alone_decide_a_trajectory():
    three = trajectories(seed=0, size=3)
    assert len(set(three)) == 3
    assert trajectories(seed=0, size=1) == three[:1]
    assert trajectories(seed=1, size=2) == three[1:]


def test_stacked_frames_are_channels_with_the_newest_last():
    with atari("freeway") as single, atari("freeway", frame_stack=4) as stacked:
        single.reset(), stacked.reset()
        pairs = [(step(single).observation, step(stacked).observation) for _ in range(4)]
    frames = [frame for frame, _ in pairs]
    assert len({frame.tobytes() for frame in frames}) == 4  # Nor is a frame overwritten later.
    np.testing.assert_array_equal(pairs[-1][1], np.concatenate(frames, axis=-1))


def test_the_minimal_action_set_is_a_choice():
    with atari("pong", full_action_set=False) as batch:
        assert batch.spec.action_count == 6


@pytest.mark.parametrize("game", published_scores())
def test_every_game_starts_and_steps(game):
    with atari(game) as batch:
        assert batch.spec.action_count == (9 if game == "skiing" else 18)  # ALE forbids its FIRE.
        assert batch.reset().step_type[0] == FIRST
        steps = [step(batch, action) for action in range(batch.spec.action_count)]
    assert all(s.step_type[0] == MID for s in steps)
    frame = batch.spec.observations.validate(steps[-1].observation[0])
    assert frame.shape == (84, 84, 1)
    assert frame.min() < frame.max()
