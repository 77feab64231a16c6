import contextlib

import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.atari.mirrored import MirroredAtariBatch
from agent57_acme.errors import RunFailure

pytestmark = pytest.mark.slow

NOOP, LEFT = 0, 4


def mirrored(game, size=1, seed=0, filmed=False, **settings):
    batch = MirroredAtariBatch(game, EnvConfig(**settings), size, seed, 1, filmed)
    return contextlib.closing(batch)


def step(batch, actions):
    batch.send(np.array(actions, np.int32))
    return batch.receive()


@pytest.mark.parametrize("sticky", [0.0, 0.25])
def test_every_picture_is_the_vector_environments_own_frame_in_colour(sticky):
    colour = AtariVectorEnv(
        "boxing",
        1,
        max_num_frames_per_episode=160,
        repeat_action_probability=sticky,
        full_action_space=True,
        img_height=210,
        img_width=160,
        grayscale=False,
        stack_num=1,
        noop_max=31,
        use_fire_reset=False,
    )
    compared = set()
    with mirrored("boxing", seed=7, filmed=True, max_frames=160, sticky_actions=sticky) as batch:
        batch.reset()
        np.testing.assert_array_equal(batch.render(), colour.reset(seed=7)[0][0, 0])
        for actions in np.random.default_rng(0).integers(18, size=(100, 1)):  # Three episodes.
            timestep, frames = step(batch, actions), colour.step(actions)[0]
            if timestep.discount[0] and timestep.step_type[0] != 2:  # ALE's last frame is stale.
                np.testing.assert_array_equal(batch.render(), frames[0, 0])
                compared.add(frames.tobytes())
    assert len(compared) > 50


def test_rooms_are_counted_for_each_environment_and_each_episode():
    with mirrored("pitfall", size=2, max_frames=400, max_noops=0) as batch:
        batch.reset()
        for _ in range(100):  # Harry starts at the left edge, and crosses a screen in 81 steps.
            step(batch, [LEFT, NOOP])
        assert [batch.info(e)["rooms"] for e in range(2)] == [3, 1]
        step(batch, [NOOP, NOOP])
        assert batch.info(0) == {"rooms": 1, "score_wraps": 0}


def test_losing_every_life_in_montezumas_first_room_is_one_room():
    with mirrored("montezuma_revenge") as batch:
        batch.reset()
        assert any(step(batch, [LEFT]).discount[0] == 0 for _ in range(400))
        assert batch.info(0)["rooms"] == 1


def test_a_mirror_that_parts_from_its_game_is_an_error():
    with mirrored("montezuma_revenge") as batch:
        batch.reset()
        batch.mirrors[0].ale.setRAM(58, 2)  # Lives.
        with pytest.raises(RunFailure, match="parted from the game"):
            step(batch, [NOOP])
