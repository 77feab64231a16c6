import numpy as np
import pytest
from helpers import debug_config

from agent57_acme.agent.behaviour import ActorIndex, MetaController
from agent57_acme.agent.learner import Pacer
from agent57_acme.agent.reports import Episode
from agent57_acme.agent.seeds import node_seeds

ALONE = ActorIndex(0, 1)
GREEDY = {"arms.count": 4, "bandit.epsilon": 0.0, "bandit.bonus": 0.0}


def controller(environments, place=ALONE, overrides=None, algorithm="agent57"):
    config = debug_config(algorithm, overrides)
    return MetaController(config, environments, place, np.random.default_rng(0))


def play(controller, environment, best):
    arm, _ = controller.begin_episode(environment)
    controller.end_episode(Episode(environment, arm, float(arm == best), 1))
    return arm


def test_the_ladder_and_the_first_arms_count_over_all_environments_of_a_run():
    actors = [controller(4, ActorIndex(number, 3), {"arms.count": 5}) for number in range(3)]
    episodes = [actor.begin_episode(e) for actor in actors for e in range(4)]
    arms, epsilons = zip(*sorted(episodes, key=lambda episode: -episode[1]), strict=True)
    np.testing.assert_allclose(epsilons, 0.4 ** (1 + 8 * np.arange(12) / 11))
    assert list(arms) == [rung % 5 for rung in range(12)]
    assert actors[1].begin_episode(2)[1] == episodes[6][1]


def test_an_actor_with_no_place_draws_a_rung_for_each_episode():
    lone = controller(1, place=None)
    exponents = np.log([lone.begin_episode(0)[1] for _ in range(3000)]) / np.log(0.4)
    np.testing.assert_allclose(np.percentile(exponents, [0, 50, 100]), [1, 5, 9], atol=0.3)


def test_each_environment_has_its_own_bandit():
    meta = controller(2, overrides=GREEDY)
    arms = [(play(meta, 0, best=3), play(meta, 1, best=2)) for _ in range(6)]
    assert arms == [(0, 1), (1, 2), (2, 3), (3, 0), (3, 2), (3, 2)]


def test_a_shared_bandit_learns_from_every_environment():
    meta = controller(6, overrides={**GREEDY, "bandit.shared": True})
    assert [play(meta, e, best=2) for e in range(6)] == [0, 1, 2, 3, 2, 2]


def test_ngu_draws_arms_uniformly_whatever_they_earn():
    meta = controller(1, overrides=GREEDY, algorithm="ngu")
    shares = np.bincount([play(meta, 0, best=2) for _ in range(2000)]) / 2000
    np.testing.assert_allclose(shares, [0.25] * 4, atol=0.04)


def test_no_two_environments_or_nodes_of_a_run_share_a_seed():
    config, roles = debug_config(), ("actor", "evaluator", "final_evaluation")
    nodes = [node_seeds(config, role, n, 16, 0) for role in roles for n in range(50)]
    seeds = {node.environment + offset for node in nodes for offset in range(16)}
    assert len(seeds) == 150 * 16
    assert 0 <= min(seeds) <= max(seeds) < 2**31  # ALE takes a signed 32-bit seed.
    assert len({node.rng.random() for node in nodes}) == 150


def test_seeds_repeat_for_a_run_but_not_for_another_or_a_resumed_one():
    def draws(seed, env_steps):
        rng, first = node_seeds(
            debug_config(overrides={"run.seed": seed}), "actor", 0, 4, env_steps
        )
        return {rng.random(), first}

    assert draws(0, 0) == draws(0, 0)
    assert len(draws(0, 0) | draws(1, 0) | draws(0, 1000)) == 6


@pytest.mark.parametrize("ratio", [0.38, 10.0])
def test_the_pacer_spreads_the_replay_ratio_evenly(ratio):
    pacer = Pacer(debug_config(overrides={"replay.samples_per_insert": ratio}))
    updates = [pacer.updates_due(4) for _ in range(1000)]
    # 4,000 steps insert 1,000 sequences, and an update samples 4.
    assert updates[0] >= 1
    assert abs(sum(updates) - 1000 * ratio / 4) <= 1
    assert max(updates[1:]) - min(updates[1:]) == 1
