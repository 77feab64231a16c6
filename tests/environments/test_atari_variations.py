"""Frame sizes, modes, difficulties, and what an Atari batch leaves behind."""

import contextlib

import numpy as np
import psutil
import pytest
from stepping import open_batch, play, step

from agent57_acme.config import load_config
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.spec import is_atari_stack
from agent57_acme.errors import InputError
from agent57_acme.evaluation.video.cameras import filmed_batch

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("side", [84, 42])
def test_the_default_variation_plays_as_the_vector_environment_does(side):
    settings = {"frame_size": side, "frame_stack": 3, "max_noops": 0, "max_frames": 160}
    with (
        open_batch("boxing", **settings) as native,
        open_batch("boxing", mode=0, **settings) as own,
    ):
        expected, steps = play(native, 45), play(own, 45)
        assert native.spec == own.spec
        assert is_atari_stack(own.spec, EnvConfig(**settings))
    assert steps.observation.shape == (46, 1, side, side, 3)
    np.testing.assert_array_equal(steps[:3], expected[:3])
    fresh = steps.step_type != 2  # ALE's last frame is stale.
    np.testing.assert_allclose(
        steps.observation[fresh], expected.observation[fresh].astype(int), atol=1
    )


def test_a_mode_or_a_difficulty_changes_the_game_and_one_that_it_lacks_is_refused():
    def frames(**settings):
        with open_batch("breakout", max_noops=0, **settings) as batch:
            return play(batch, 30).observation.tobytes()

    assert len({frames(mode=0), frames(mode=12), frames(difficulty=1)}) == 3
    with pytest.raises(InputError, match=r"env.mode cannot be 1. The game has \[0, 4, 8"):
        frames(mode=1)


def test_a_variation_is_filmed_in_colour():
    config = load_config("", {"env.name": "freeway", "env.mode": 3})
    with contextlib.closing(filmed_batch(config, 1, 0, 1)) as batch:
        batch.reset()
        assert (batch.picture().shape, batch.steps_per_second) == ((210, 160, 3), 15)


def test_closing_ends_the_emulators_threads_even_during_a_step():
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    before = threads()
    with open_batch("pong", 2, threads=2) as batch:
        batch.send(batch.reset().step_type)
        started = threads() - before
    assert len(started) >= 2
    assert not started & threads()
    batch.close()


def test_training_counts_the_rooms_of_one_game_in_a_batch():
    with open_batch("pitfall", 16, max_noops=0) as batch:
        batch.reset()
        for _ in range(12):  # Harry starts at the left edge.
            step(batch, *[4] * 16)
        assert [batch.info(n).get("rooms") for n in range(16)] == [None] * 15 + [2]
