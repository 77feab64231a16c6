import pytest

from agent57_acme.config import load_config
from agent57_acme.evaluation.scores import score_arm


def interval(returns):
    row = {"arm": 0, "returns": returns, "cut_short": 0}
    return score_arm([row], load_config())["interval"]


def test_the_interval_is_students():
    # The mean is 2 and its standard error 1 / √3; tables give t = 4.303 for 2 degrees of freedom.
    assert interval([1, 2, 3]) == pytest.approx([2 - 2.484, 2 + 2.484], abs=1e-3)
    assert interval([5, 5]) == [5, 5]
    assert interval([5]) is None


def test_batches_join_into_one_score_with_info_in_step_with_returns():
    batches = [
        {"arm": 0, "returns": [14.6, -20.7], "cut_short": 1},  # Pong's human and random scores.
        {"arm": 0, "returns": [14.6], "cut_short": 1, "info": {"lives": [3]}},
    ]
    scores = score_arm(batches, load_config("", {"env.name": "pong"}))
    assert scores["returns"] == [14.6, -20.7, 14.6]
    assert scores["human_normalised"] == pytest.approx(2 / 3)
    assert (scores["cut_short"], scores["info"]) == (2, {"lives": [None, None, 3]})
