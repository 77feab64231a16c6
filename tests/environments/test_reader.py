"""Whatever is wrong with a step, the error names the environment and the field."""

import collections

import dm_env
import numpy as np
import pytest
from dm_env import specs

from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.reader import TimestepReader
from agent57_acme.environments.spec import make_spec
from agent57_acme.errors import InputError

SPEC = {
    "eye": specs.Array((2,), np.uint8),
    "body": (specs.Array((), np.float64), specs.DiscreteArray(3)),
    "clock": specs.Array((), np.int64),
}
GOOD = dm_env.transition(1, {"eye": [1, 255], "body": (0.5, 2), "clock": 7})


def read(*timesteps, spec=SPEC, **settings):
    config = EnvConfig(name="maze", **settings)
    reader = TimestepReader(make_spec(spec, specs.DiscreteArray(2), config), config)
    return reader.read(timesteps)


def observing(**parts):
    return GOOD._replace(observation=GOOD.observation | parts)


def test_plain_values_in_any_container_become_arrays_of_the_spec():
    other = collections.OrderedDict(clock=True, body=[3, 1.0], eye=np.array([0, 9]))
    steps = read(GOOD, dm_env.termination(np.array([-1e12]), other))
    assert steps.observation["eye"].dtype == np.uint8
    assert steps.observation["eye"].tolist() == [[1, 255], [0, 9]]
    assert [part.tolist() for part in steps.observation["body"]] == [[0.5, 3], [2, 1]]
    assert (steps.reward.tolist(), steps.discount.tolist()) == ([1, -1e12], [1, 0])


@pytest.mark.parametrize(
    ("timestep", "message"),
    [
        (GOOD._replace(reward=np.nan), "reward holds nan"),
        (GOOD._replace(reward=-np.inf), "reward holds -inf"),
        (GOOD._replace(reward=1e30), r"reward holds 1e\+30, outside -1e\+15 to 1e\+15"),
        (GOOD._replace(reward=[1, 2]), r"reward is \[1, 2\], not one number"),
        (GOOD._replace(reward="much"), "reward is 'much'"),
        (GOOD._replace(discount=2.0), "discount holds 2.0"),
        (observing(body=(np.nan, 0)), "observation.body.0 holds nan"),
        (observing(body=(1e300, 0)), "observation.body.0 holds inf"),
        (observing(body=(0, 3)), "observation.body.1 holds 3, outside 0 to 2"),
        (observing(body=(0,)), "observation.body holds"),
        (observing(eye=[1, 2, 3]), r"observation.eye has shape \(3,\), but its spec \(2,\)"),
        (observing(eye=[0.5, 1]), "observation.eye holds 0.5, which is not uint8"),
        (observing(eye=[256, 1]), "observation.eye holds 256"),
        (observing(clock=2**40), "observation.clock holds 1099511627776"),
        (observing(clock="noon"), "observation.clock holds"),
        (observing(clock=None), "observation.clock holds"),
        (observing(extra=0), "observation holds .*'extra'"),
        (GOOD._replace(observation=np.zeros(3)), "observation holds"),
        ((0, 1, False, {}), "a step gave .* not a TimeStep"),
    ],
)
@pytest.mark.parametrize("others", [0, 2])
def test_a_bad_step_is_named(timestep, message, others):
    with pytest.raises(InputError, match=f"Environment 'maze': {message}"):
        read(*[GOOD] * others, timestep)


def test_only_chosen_keys_are_read():
    spec = SPEC | {"mission": specs.StringArray(())}
    steps = read(observing(mission="go"), spec=spec, observation_keys=("clock",))
    assert steps.observation == {"clock": [7]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spec": {"mission": specs.StringArray(())}}, "observation.mission .*observation_keys"),
        ({"observation_keys": ("eyes",)}, "no key 'eyes'.*'eye'"),
        ({"categories": {"eyes": 4}}, "names 'eyes'.*'eye'"),
        ({"categories": {"body.0": 4}}, "needs integers.*observation.body.0 is float64"),
        ({"categories": {"eye": (4, 4, 4)}}, "one for each channel"),
        ({"categories": {"eye": 200}}, "observation.eye holds 255, outside 0 to 199"),
    ],
)
def test_settings_that_do_not_fit_the_spec_are_named(settings, message):
    with pytest.raises(InputError, match=f"'maze': .*{message}"):
        read(GOOD, **settings)
