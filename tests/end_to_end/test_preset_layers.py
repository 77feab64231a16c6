"""Any algorithm goes with any size."""

import pytest

from agent57_acme.config.loading import load_config, preset_names

ALGORITHMS = ["agent57", "ngu", "rnd", "r2d2", "fast"]
SIZES = ["small", "laptop", "debug"]


def parts(config):
    """Returns which of the paper's parts are on."""
    return {
        "split": config.network.split,
        "arms": config.arms.count > 1,
        "bandit": config.bandit.enabled,
        "evaluator's bandit": config.evaluation.bandit,
        "novelty": config.intrinsic.reward,
        "returns": config.learner.returns,
        "burn-in": config.replay.burn_in_blocks > 0,
        "priorities": config.replay.priority_exponent > 0,
        "importance weights": config.replay.importance_exponent > 0,
        "exploring": config.intrinsic.reward != "none"
        and config.arms.beta_max * config.intrinsic.scale > 0,
    }


def test_every_preset_is_covered_here():
    assert sorted(ALGORITHMS + SIZES) == preset_names()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_size_never_changes_which_parts_are_on(algorithm, size):
    alone, sized = load_config(algorithm), load_config(f"{algorithm},{size}")
    assert sized != alone
    assert parts(sized) == parts(alone)
    assert sized.arms.count == alone.arms.count
