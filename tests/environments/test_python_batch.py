import dm_env
import numpy as np
import pytest
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.python_batch import PythonBatch
from agent57_acme.errors import InputError


class Echo(dm_env.Environment):
    """Shows its seed and the last action, and ends after `seed` steps."""

    def __init__(self, seed):
        self._seed = seed

    def reset(self):
        self._left = self._seed
        return dm_env.restart({"seed": self._seed, "action": 0.0})

    def step(self, action):
        self._left -= 1
        kind = dm_env.transition if self._left else dm_env.termination
        return kind(2.5, {"seed": self._seed, "action": float(action)})

    def observation_spec(self):
        return {"seed": specs.Array((), np.int64), "action": specs.Array((), np.float64)}

    def action_spec(self):
        return specs.BoundedArray((), np.int64, -1, 1)


def step(batch, *actions):
    batch.send(np.array(actions, np.int32))
    return batch.receive()


def test_each_environment_has_its_own_seed_and_restarts_alone():
    batch = PythonBatch(EnvConfig(name="echo"), Echo, size=2, seed=1)
    steps = [batch.reset(), *(step(batch, 0, 0) for _ in range(3))]
    assert steps[0].observation["seed"].tolist() == [1, 2]
    assert [s.step_type.tolist() for s in steps] == [[0, 0], [2, 1], [0, 2], [2, 0]]
    assert [s.reward.tolist() for s in steps] == [[0, 0], [2.5, 2.5], [0, 2.5], [2.5, 0]]
    assert [s.discount.tolist() for s in steps] == [[1, 1], [0, 1], [1, 0], [0, 1]]


def test_actions_count_from_0_and_observations_have_32_bits():
    batch = PythonBatch(EnvConfig(name="echo"), Echo, size=3, seed=5)
    batch.reset()
    observation = step(batch, 0, 1, 2).observation
    assert batch.spec.action_count == 3
    assert observation["action"].tolist() == [-1, 0, 1]
    assert (observation["action"].dtype, observation["seed"].dtype) == (np.float32, np.int32)


class Continuous(Echo):
    def action_spec(self):
        return specs.BoundedArray((), np.float32, -1, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Continuous, "must be bounded integers"),
        (lambda seed: "text", "'mine': making it gave 'text'"),
        (lambda seed: 1 / 0, "'mine': making it raised ZeroDivisionError"),
    ],
)
def test_an_unusable_environment_is_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        PythonBatch(EnvConfig(name="mine"), make, size=1, seed=0)
