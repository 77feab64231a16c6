"""A user's builder in a run of one process: what it changes, and what is refused."""

import shutil
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import pytest
from tiny_runs import TINY, train_tiny

import agent57_acme as a57
from agent57_acme.agent.actor import Actor
from agent57_acme.algorithm.novelty.rnd import RandomDistillation
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system.importing import import_function

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_training")]


class AlwaysThree(Actor):
    def actions(self):
        return np.full_like(super().actions(), 3)


class Scaled(a57.Builder):
    """Multiplies the loss, logs a metric under a name that is taken, and always plays action 3."""

    actors: ClassVar[list[bool]] = []  # Whether each one trains.

    def __init__(self, config, factor=0.0):
        super().__init__(config)
        self.factor = factor

    def loss(self, *arguments):
        loss, output = super().loss(*arguments)
        return self.factor * loss, output._replace(metrics={**output.metrics, "env_steps": -1})

    def make_batched_actor(self, *arguments, **options):
        self.actors.append(options.get("trains", False))
        return AlwaysThree(*arguments, **options)


class Unreduced(a57.Builder):
    def loss(self, online, *others):
        return jnp.square(online), super().loss(online, *others)[1]


def q_weights(run, checkpoint):
    arrays = RunDirectory(run).checkpoints.load_weights(checkpoint).arrays
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays) if name[:2] == "q/"])


def test_the_loss_and_every_actor_come_from_the_builder_also_after_a_resume(tmp_path, monkeypatch):
    Scaled.actors.clear()
    run = train_tiny(tmp_path / "run", {"builder.name": f"{__name__}:Scaled"})
    assert Scaled.actors == [True, False, False, False]  # Then the arms and the final score.
    updates = run.summary["learner_updates"]
    a57.train(run_dir=run, steps=300)
    assert run.summary["learner_updates"] > updates > 0
    np.testing.assert_array_equal(q_weights(run, 1), q_weights(run, 2))  # The loss is 0.
    row = [row for row in run.metrics() if "loss" in row][-1]
    assert (row["loss"], row["builder/env_steps"]) == (0, -1)
    assert row["env_steps"] > 0
    assert run.load_policy().select_action(np.zeros(4, np.float32)) == 3

    with pytest.raises(a57.InputError, match=r"builder\.name = .* cannot change"):
        a57.train(run_dir=run, steps=400, builder=Unreduced)
    shutil.rmtree(tmp_path / "state")  # Without the user's key, the run is as a stranger's.
    for use in (run.load_policy, lambda: a57.train(run_dir=run, steps=400)):
        with pytest.raises(a57.InputError, match=r"builder\.name .* --trust-code"):
            use()
    assert run.load_policy(trust_code=True).select_action(np.zeros(4, np.float32)) == 3
    assert not isinstance(run.load_policy(builder=a57.Builder).batched, AlwaysThree)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "Scaled"}, "must have the form module:Class"),
        ({"options": {"factor": 1}}, "needs a builder.name"),
        ({"name": f"{__name__}:AlwaysThree"}, "must be a subclass of agent57_acme.Builder"),
        ({"name": f"{__name__}:Scaled", "options": {"size": 1}}, "unexpected keyword .*'size'"),
        ({"name": f"{__name__}:Unreduced"}, r"test_own_builder.py:\d+\) .* needs a scalar"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(a57.InputError, match=message):
        train_tiny(tmp_path / "run", {"builder": settings})
    assert not (tmp_path / "run").exists()


def test_a_builder_and_its_run_must_agree_on_their_settings(tmp_path):
    builder = Scaled(a57.load_config("debug", TINY))
    with pytest.raises(a57.InputError, match="made with other settings"):
        a57.train("random_coin", a57.load_config("small"), tmp_path / "run", builder=builder)
    with pytest.raises(a57.InputError, match="make that class"):
        a57.Builder(a57.load_config("", {"builder.name": f"{__name__}:Scaled"}))


def test_a_built_in_reward_is_found_under_the_module_that_a_stored_run_names():
    found = import_function("agent57_acme.algorithm.rnd:RandomDistillation")
    assert found is RandomDistillation
