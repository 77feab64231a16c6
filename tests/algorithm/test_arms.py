import numpy as np
import pytest
from helpers import GOLDEN

from agent57_acme.algorithm.arms import betas, gammas
from agent57_acme.config import load_config


@pytest.mark.parametrize("algorithm", ["agent57", "ngu"])
def test_arms_match_golden(algorithm):
    config = load_config(algorithm).arms
    np.testing.assert_allclose(betas(config), GOLDEN["arms"]["beta"], rtol=1e-12)
    np.testing.assert_allclose(gammas(config), GOLDEN["arms"][f"gamma_{algorithm}"], rtol=1e-12)


@pytest.mark.parametrize("count", [2, 5, 100])
@pytest.mark.parametrize("curve", ["agent57", "log"])
def test_any_count_keeps_both_ends_and_the_order(count, curve):
    ends = {"beta_max": 0.1, "gamma_max": 0.99, "gamma_min": 0.9}
    config = load_config("", {"arms": {"count": count, "gamma_curve": curve, **ends}}).arms
    beta, gamma = betas(config), gammas(config)
    assert len(beta) == len(gamma) == count
    assert (beta[0], beta[-1]) == (0, 0.1)
    np.testing.assert_allclose(gamma[[0, -1]], [0.99, 0.9])
    assert (np.diff(beta) > 0).all()
    assert (np.diff(gamma) <= 1e-12).all()


@pytest.mark.parametrize(("algorithm", "beta"), [("r2d2", 0), ("rnd", 0.3)])
def test_single_arm_presets(algorithm, beta):
    config = load_config(algorithm).arms
    np.testing.assert_allclose([betas(config), gammas(config)], [[beta], [0.997]])
