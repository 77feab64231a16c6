"""A run of `fast`, whose choices depend on an episodic memory, plays the same once it is loaded."""

from typing import ClassVar

import dm_env
import numpy as np
import pytest
from tiny_runs import saved_progress

import agent57_acme as a57
from agent57_acme.agent.arm_pickers import ArmPicker, Round, TrialPicker
from agent57_acme.evaluation import arm_choice
from agent57_acme.training import ending

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_training")]

EPISODES, LENGTH = 4, 12
SETTINGS = {
    "arms.count": 3,
    "env.workers": 0,
    "intrinsic.avoid_repeats": 3.0,
    "evaluation.epsilon": 0.0,
    "evaluation.episodes": EPISODES,
    "evaluation.final_episodes": EPISODES,
}


class Ring(dm_env.Environment):
    """Five places, so that every episode returns to some. It keeps all its steps."""

    made: ClassVar[list["Ring"]] = []

    def __init__(self, seed):
        self.made.append(self)
        self._rng, self.actions, self.timesteps = np.random.default_rng(seed), [], []

    def reset(self):
        self._place, self._time = self._rng.integers(5), 0
        return self._keep(dm_env.restart(self._view()))

    def step(self, action):
        self.actions.append(int(action))
        self._place, self._time = (self._place + action - 1) % 5, self._time + 1
        arrive = dm_env.termination if self._time == LENGTH else dm_env.transition
        return self._keep(arrive(float(self._place == 0), self._view()))

    def observation_spec(self):
        return dm_env.specs.Array((5,), np.float32)

    def action_spec(self):
        return dm_env.specs.DiscreteArray(3)

    def _view(self):
        return np.eye(5, dtype=np.float32)[self._place]

    def _keep(self, timestep):
        self.timesteps.append(timestep)
        return timestep


def test_a_saved_policy_takes_the_actions_of_the_final_evaluation(tmp_path, monkeypatch):
    monkeypatch.setattr(arm_choice, "race_arms", lambda count, play_round: 1)
    run = a57.train(Ring, "fast,debug", tmp_path / "run", 400, overrides=SETTINGS)
    assert run.summary["learner_updates"] > 0
    policy, evaluated, avoided = run.load_policy(), Ring.made[-EPISODES:], 0
    assert policy.arm == run.summary["evaluation"]["arm"] == 1
    for ring in evaluated:  # One policy plays them all, so its memory must clear in between.
        policy.observe_first(ring.timesteps[0])
        for time in range(LENGTH):
            action = policy.select_action(ring.timesteps[time].observation)
            assert action == ring.actions[time]
            avoided += action != policy.q_values().argmax()
            policy.observe(action, ring.timesteps[time + 1])
    assert avoided  # The memory has decided some of those actions.
    for time in range(LENGTH):
        arrivals = [ring.timesteps[time] for ring in evaluated]
        seen, rewards = [t.observation for t in arrivals], [t.reward or 0 for t in arrivals]
        actions = policy.select_actions(seen, rewards)
        assert actions.tolist() == [ring.actions[time] for ring in evaluated]


def test_a_checkpoint_that_was_not_played_holds_the_winner_of_the_latest_trial(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(TrialPicker, "next_round", lambda self: Round([2] * EPISODES, True))
    monkeypatch.setattr(TrialPicker, "record", ArmPicker.record)
    monkeypatch.setattr(ending, "_evaluate", lambda *arguments: None)  # As a kill would.
    run = a57.train(Ring, "fast,debug", tmp_path / "run", 400, overrides=SETTINGS)
    assert saved_progress(run)["arm_is_provisional"]
    assert run.load_policy().arm == 2
