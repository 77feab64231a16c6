import numpy as np
import pytest

pytest.importorskip("launchpad")
from agent57_acme.training.launchpad.budget import Budget


@pytest.mark.parametrize("seed", range(20))
def test_slow_and_lost_actors_neither_delay_nor_overshoot_the_budget(seed):
    rng = np.random.default_rng(seed)
    actors, steps = rng.integers(2, 9), int(10 ** rng.uniform(1, 7.5))
    rates = rng.integers(500, 10_000, actors)
    lost_at = np.append(np.inf, rng.choice([0, 50, np.inf], actors - 1))
    budget, now = Budget(steps, actors), 0
    while sum(budget.taken) < steps:
        budget.deal(now)
        now += 1
        for actor in np.flatnonzero(now < lost_at):
            room = budget.allowed[actor] - budget.taken[actor]
            budget.record(actor, int(min(rates[actor], room)), now)
        assert now < steps / rates[np.isinf(lost_at)].sum() + 200
    assert sum(budget.taken) == steps
