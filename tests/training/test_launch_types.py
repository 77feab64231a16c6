"""What each launch type chooses, against the table in docs/training.md."""

import pytest

from agent57_acme.config import load_config
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine
from agent57_acme.training.checks import check_launch
from agent57_acme.training.cluster.file import Cluster, Host
from agent57_acme.training.memory import Estimate, check_memory
from agent57_acme.training.plan import make_plan


@pytest.mark.parametrize(
    ("launch", "cores", "gpus", "settings", "actors", "environments"),
    [
        ("local_mp", 12, 0, {}, 6, 16),
        ("local_mp", 1, 0, {}, 1, 16),
        ("local_mp", 12, 1, {}, 9, 16),
        ("local_mp", 2, 1, {}, 1, 16),
        ("local_mp", 12, 1, {"actor.device": "gpu"}, 3, 64),
        ("local_mp", 64, 1, {"actor.device": "gpu"}, 4, 64),
        ("local_mp", 12, 0, {"actor.count": 2, "actor.environments": 3}, 2, 3),
        ("single", 12, 0, {}, 1, 16),
        ("single", 12, 1, {}, 2, 64),
        ("single", 12, 1, {"learner.device": "cpu"}, 1, 16),
    ],
)
def test_actors_follow_the_machine(
    monkeypatch, launch, cores, gpus, settings, actors, environments
):
    monkeypatch.setattr(machine, "available_cores", lambda: cores)
    for counter in ("count_gpus", "count_gpus_elsewhere"):
        monkeypatch.setattr(machine, counter, lambda: gpus)
    config = load_config("", {"run.launch": launch, **settings})
    actor = make_plan(config).config.actor
    assert (actor.count, actor.environments) == (actors, environments)


def test_nodes_on_other_hosts_are_not_counted_here():
    config = load_config("", {"actor.count": 5, "learner.device": "cpu"})
    plan = make_plan(config, elsewhere=["actor_3", "actor_4", "evaluator_0"])
    assert (plan.actors_here, plan.evaluators_here) == (3, 0)


def test_one_process_refuses_a_cluster(tmp_path):
    cluster = Cluster(hosts=[Host(name="other", actors=1)])
    with pytest.raises(InputError, match="--cluster needs --launch local_mp"):
        check_launch(load_config("", {"run.launch": "single"}), RunDirectory(tmp_path), cluster)


def test_the_capacity_offered_leaves_room_for_the_rest():
    config = load_config("", {"actor.count": 1, "actor.environments": 500})
    # 95% of the 20,000 blocks that fit, less 1,000 under way, is 18,000 sequences of 80 steps.
    with pytest.raises(InputError, match=r"replay\.capacity=1400000 would fit"):
        check_memory(config, Estimate("memory", 3 * 10**9, per_block=1e5, rest=1e9))
    with pytest.raises(InputError, match="Use fewer actors"):
        check_memory(config, Estimate("memory", 3 * 10**9, per_block=1e5, rest=2.9e9))
