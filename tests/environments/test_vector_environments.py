"""Gymnasium's vector environments and gymnax give the same steps as separate environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stepping import assert_same, open_batch, play, step

from agent57_acme.errors import InputError


class Countdown(gymnasium.Env):
    """Lasts `seed` steps. An even seed terminates, and the time left says which action is legal."""

    action_space = spaces.Discrete(2, start=1)
    observation_space = spaces.Dict(left=spaces.Box(0, 9, (1,)))

    def reset(self, *, seed=None, options=None):
        self._length = self._left = seed or self._length
        return self._observe(), self._info()

    def step(self, action):
        assert action == 1 + self._left % 2
        self._left -= 1
        over, even = self._left == 0, self._length % 2 == 0
        return self._observe(), action, over and even, over and not even, self._info()

    def _observe(self):
        return {"left": np.float32([self._left])}

    def _info(self):
        return {"action_mask": np.arange(2) == self._left % 2, "clock": {"left": self._left}}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.filterwarnings("ignore:os.fork")
def test_each_autoreset_mode_gives_whole_episodes(kind, mode):
    def make(seed):
        return kind([Countdown] * 2, autoreset_mode=mode, copy=False)

    with open_batch(make, 3, seed=1) as vector, open_batch(lambda _: Countdown(), 3, 1) as plain:
        steps = play(vector, 11)
        assert_same(steps, play(plain, 11))
        assert steps.step_type[:4].T.tolist() == [[0, 2, 0, 2], [0, 1, 2, 0], [0, 1, 1, 2]]
        assert [vector.info(n) for n in range(3)] == [{"clock/left": 0}] * 3


def test_the_members_action_masks_method_is_asked():
    class Asked(Countdown):
        def action_masks(self):
            return np.arange(2) == self._left % 2

        def _info(self):
            return {}

    with open_batch(lambda seed: SyncVectorEnv([Asked] * 2), 2, seed=1) as batch:
        assert batch.spec.legal_actions(batch.reset().observation).tolist() == [[0, 1], [1, 0]]


def test_a_vector_environment_that_ignores_the_reset_mask_is_refused():
    class AllOrNothing(SyncVectorEnv):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed)

    def make(seed):
        return AllOrNothing([lambda: gymnasium.make("CartPole-v1")] * 2, autoreset_mode="Disabled")

    with pytest.raises(InputError, match="reset_mask"), open_batch(make):
        pass


def test_gymnax_tells_truncation_from_termination_and_keeps_the_last_observation():
    pytest.importorskip("gymnax", exc_type=Exception)
    with open_batch("gymnax:CartPole-v1", 2, options={"max_steps_in_episode": 14}) as batch:
        first = batch.reset()
        steps = [step(batch, 0, time % 2) for time in range(15)]
    assert not np.array_equal(*first.observation)
    fall = next(time for time, s in enumerate(steps) if s.step_type[0] == 2)
    assert steps[fall].discount[0] == 0
    assert abs(steps[fall].observation[0, 2]) > np.radians(12)
    assert [field[0] for field in steps[fall + 1][:3]] == [0, 0, 1]
    assert [s.step_type[1] for s in steps] == [1] * 13 + [2, 0]
    assert [field[1] for field in steps[13][1:3]] == [1, 1]


class Counter:
    """Has the methods of gymnax 1.0, whose `step_env` leaves the time limit to `is_truncated`."""

    default_params = 3

    def reset_env(self, key, limit):
        return np.zeros(1, np.float32), np.int32(0)

    def step_env(self, key, time, action, limit):
        return np.ones(1, np.float32) + time, time + 1, 1.0, action == 1, {}

    def is_truncated(self, time, limit):
        return time >= limit

    def action_space(self, limit):
        return gymnasium.spaces.Discrete(2)

    def observation_space(self, limit):
        return None


def test_the_time_limit_of_newer_gymnax_truncates():
    with open_batch(lambda seed: Counter(), 2) as batch:
        batch.reset()
        *_, last = (step(batch, 0, action) for action in (0, 0, 1))
    assert last.step_type.tolist() == [2, 2]
    assert last.discount.tolist() == [1, 0]
