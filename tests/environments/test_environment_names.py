import numpy as np
import pytest

from agent57_acme.config import load_config
from agent57_acme.environments.games import human_normalised, published_scores
from agent57_acme.environments.registry import batch_factory, with_canonical_name
from agent57_acme.errors import InputError


def canonical(name):
    return with_canonical_name(load_config("", {"env.name": name})).env.name


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("pong", "pong"),
        ("Pong", "pong"),
        ("ALE/Pong-v5", "pong"),
        ("PongNoFrameskip-v4", "pong"),
        ("MontezumaRevenge", "montezuma_revenge"),
        ("Ms. Pac-Man", "ms_pacman"),
        ("ALE/UpNDown-v5", "up_n_down"),
        ("random_coin", "random_coin"),
        ("my.module:make", "my.module:make"),
    ],
)
def test_spellings(spelling, name):
    assert canonical(spelling) == name


@pytest.mark.parametrize(
    ("typo", "hint"),
    [("pongg", "'pong'"), ("ALE/Brekout-v5", "'breakout'"), ("random-coin", "'random_coin'")],
)
def test_an_unknown_name_is_answered_with_the_nearest(typo, hint):
    with pytest.raises(InputError, match=hint):
        canonical(typo)


def test_options_reach_a_task_and_are_refused_for_atari():
    options = {"env.options": {"side": 4, "image": True}}
    batch = batch_factory(load_config("", {"env.name": "random_coin", **options}).env)(2, 0, 1)
    assert batch.reset().observation.shape == (2, 4, 4, 2)
    with pytest.raises(InputError, match="does not apply to Atari"):
        batch_factory(load_config("", {"env.name": "pong", **options}).env)


def test_published_scores_reproduce_the_papers_summary():
    percent = [100 * human_normalised(game, s.agent57) for game, s in published_scores().items()]
    assert len(percent) == 57
    summary = [np.clip(percent, 0, 100).mean(), np.mean(percent), *np.percentile(percent, [50, 5])]
    np.testing.assert_allclose(summary, [100, 4766.25, 1933.49, 116.67], rtol=1e-4)
