"""Action masks, compound actions, text and byte codes."""

import collections
import itertools

import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium import spaces
from stepping import open_batch, play, step

import agent57_acme as a57
from agent57_acme.config.schema import EnvConfig
from agent57_acme.environments.adapters.text import encode_text
from agent57_acme.environments.batch import probe
from agent57_acme.environments.key_door import KeyDoor
from agent57_acme.environments.registry import batch_factory
from agent57_acme.environments.spec import Categories, Frames, Spec
from agent57_acme.errors import InputError

THREE = spaces.Discrete(3)


class Script(gymnasium.Env):
    """Shows `(observation, info)` pairs in turn, and records the actions."""

    def __init__(self, space, shown, actions=THREE):
        self.observation_space, self.action_space = space, actions
        self._shown, self.taken = shown, []

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self._shown[0]

    def step(self, action):
        self.taken.append(action)
        self.time += 1
        observation, info = self._shown[self.time]
        return observation, 0, False, self.time == len(self._shown) - 1, info


def masked(source, masks, actions=THREE):
    if source == "info":
        return Script(THREE, [(0, {} if m is None else {"action_mask": m}) for m in masks], actions)
    if source == "method":
        script = Script(THREE, [(0, {})] * len(masks), actions)
        script.action_masks = lambda: masks[script.time]
        return gymnasium.Wrapper(script)
    space = spaces.Dict(place=THREE, action_mask=spaces.Box(-9, 9, (len(masks[0]),)))
    return Script(space, [({"place": 0, "action_mask": m}, {}) for m in masks], actions)


def legal_actions(environment, steps, **settings):
    with open_batch(lambda seed: environment, **settings) as batch:
        return batch.spec.legal_actions(play(batch, steps).observation)[:, 0].astype(int).tolist()


def notes(make, **settings):
    return " ".join(probe(batch_factory(EnvConfig(**settings), make)).notes)


@pytest.mark.parametrize("source", ["observation", "info", "method"])
def test_a_mask_from_any_source_reaches_the_agent(source):
    masks = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]  # A last step needs no action.
    assert legal_actions(masked(source, masks), 3) == [*masks, masks[0]]
    keys = ["place" if source == "observation" else "observation"]
    assert legal_actions(masked(source, masks), 2, observation_keys=keys) == masks


@pytest.mark.parametrize("source", ["observation", "info", "method"])
@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([[1, 1, 1], [0, 0, 0], [1, 1, 1]], "allows no action"),
        ([[1, 1], [1, 1]], "each of its 3 actions"),
        ([[0, 1, 2], [1, 1, 1]], "0 (and|or) 1"),
    ],
)
def test_a_bad_mask_is_bad_data(source, masks, message):
    with pytest.raises(InputError, match=message):
        legal_actions(masked(source, masks), 1)


def test_only_a_last_step_may_leave_its_mask_out():
    assert legal_actions(masked("info", [[0, 1, 0], None]), 1) == [[0, 1, 0], [1, 1, 1]]
    with pytest.raises(InputError, match="mask is None"):
        legal_actions(masked("info", [[0, 1, 0], None, None]), 1)
    with pytest.raises(InputError, match="reset must give one too"):
        legal_actions(masked("info", [None, [0, 1, 0]]), 1)


def test_masks_can_be_turned_off_as_they_are_in_older_runs():
    with open_batch(lambda seed: masked("info", [[0, 1, 0]] * 2), action_masks=False) as batch:
        assert isinstance(batch.spec.observations, Categories)
        assert batch.spec.legal_actions(batch.reset().observation) is None


def test_acmes_named_tuple_carries_a_mask():
    olt = collections.namedtuple("OLT", "observation legal_actions terminal")
    spec = Spec(olt(*[specs.Array((2,), np.float32)] * 3), specs.DiscreteArray(2))
    observation = olt(np.ones(2), np.array([0.0, 1.0]), np.ones(2))
    assert spec.legal_actions(observation).tolist() == [False, True]


def test_categories_and_make_networks_survive_the_added_mask():
    config = a57.load_config("debug", {"env.categories": {"observation": 5}})
    environment = a57.make_environment(masked("info", [[1, 1, 0]] * 2), config)
    spec = Spec(environment.observation_spec(), environment.action_spec())
    assert a57.make_networks(spec, config).spec.observations["observation"].maximum == 4


@pytest.mark.parametrize(
    ("space", "options"),
    [
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), [(5, 6), (-1, 0, 1)]),
        (spaces.MultiBinary((1, 3)), [(0, 1)] * 3),
        (spaces.Dict(a=THREE, b=spaces.Tuple([spaces.MultiBinary(1)])), [(0, 1, 2), (0, 1)]),
    ],
)
def test_every_combination_of_a_compound_action_has_a_number(space, options):
    script, expected = Script(THREE, [(0, {})] * 99, space), list(itertools.product(*options))
    with open_batch(lambda seed: script) as batch:
        batch.reset()
        for action in range(batch.spec.action_count):
            step(batch, action)
    assert all(action in space for action in script.taken)
    if isinstance(space, spaces.Dict):
        script.taken = [[action["a"], action["b"][0][0]] for action in script.taken]
    assert [tuple(np.ravel(action)) for action in script.taken] == expected


@pytest.mark.parametrize(
    "mask", [[0, 1, 1, 0, 1], (np.array([0, 1]), np.array([1, 0, 1])), [0, 0, 0, 1, 0, 1]]
)
def test_a_compound_mask_is_for_each_option_or_for_each_combination(mask):
    environment = masked("method", [mask] * 2, spaces.MultiDiscrete([2, 3]))
    assert legal_actions(environment, 0) == [[0, 0, 0, 1, 0, 1]]


def test_the_limit_on_combinations():
    assert "4096 actions" in notes(lambda _: Script(THREE, [(0, {})] * 2, spaces.MultiBinary(12)))
    with pytest.raises(InputError, match="8,192 combinations, over the limit of 4,096"):
        notes(lambda seed: Script(THREE, [(0, {})], spaces.MultiBinary(13)))


def test_a_token_is_three_digits_of_its_checksum():
    # CRC-32's check value, for "123456789", is 0xCBF43926. Modulo 0xFFF that is
    # 0xCB + 0xF43 + 0x926 - 0xFFF = 0x935, and ids count from 1.
    assert encode_text(" 123456789 ", 2).tolist() == [[6, 3, 9], [0, 0, 0]]
    with pytest.warns(UserWarning, match="env.text_tokens"):
        assert encode_text("123456789, again", 1).tolist() == [[6, 3, 9]]


def test_babyais_words_all_differ():
    words = """go to pick up put next open the a object ball box key door red green blue purple
    yellow grey on your left right in front of you behind then after and ,""".split()  # noqa: SIM905
    assert len({encode_text(word, 1).tobytes() for word in words}) == len(words)


def test_text_is_read_wherever_it_is_and_must_stay_text():
    space = spaces.Dict(chat=spaces.Tuple([THREE, spaces.Text(9)]))
    shown = [({"chat": (1, text)}, {}) for text in ("go left", "go right", 7)]
    with open_batch(lambda seed: Script(space, shown), text_tokens=3) as batch:
        left, right = play(batch, 1).observation["chat"][1][:, 0]
        assert (left == right).all(axis=-1).tolist() == [True, False, True]
        with pytest.raises(InputError, match=r"observation\.chat\.1 is 7, not text"):
            step(batch, 0)


@pytest.mark.parametrize("name", ["BabyAI-GoToLocal-v0", "MiniGrid-Fetch-5x5-N2-v0"])
def test_a_task_gets_the_mission_that_it_needs_and_prints_nothing(name, capsys):
    with open_batch(name, 40) as batch:
        assert len({row.tobytes() for row in batch.reset().observation["mission"]}) > 1
    assert "rejected" not in capsys.readouterr().out


def test_a_mission_that_is_left_out_is_mentioned():
    with open_batch("MiniGrid-Empty-5x5-v0") as batch:
        assert batch.notes == ["Left out by env.observation_keys: mission."]


def test_a_wrapped_minigrid_shows_codes_unless_it_shows_pixels():
    from minigrid import wrappers

    def spec(wrap, **settings):
        grid = wrappers.ImgObsWrapper(wrap(gymnasium.make("MiniGrid-Empty-5x5-v0")))
        with open_batch(lambda seed: grid, **settings) as batch:
            play(batch, 10)
            return batch.spec.observations

    assert spec(gymnasium.Wrapper).maximum.tolist() == [10, 5, 3]
    assert type(spec(wrappers.FullyObsWrapper)) is Categories
    assert type(spec(wrappers.RGBImgPartialObsWrapper)) is specs.Array
    assert type(spec(gymnasium.Wrapper, byte_codes=False)) is specs.Array


@pytest.mark.parametrize(
    ("shape", "high", "kind", "dtype"),
    [
        ((7, 7, 3), 10, Categories, np.uint8),
        ((3, 40, 40), 10, Frames, np.int8),
        ((9, 9), 1, specs.Array, np.int8),
        ((9, 9), 255, specs.Array, np.uint8),
    ],
)
def test_small_bytes_are_not_taken_for_pixels_or_else_the_run_says_so(shape, high, kind, dtype):
    def make(seed):
        return Script(spaces.Box(0, high, shape, np.uint8), [(np.ones(shape, np.uint8), {})] * 2)

    with open_batch(make) as batch:
        assert (type(batch.spec.observations), batch.spec.observations.dtype) == (kind, dtype)
    assert ("divided by 255" in notes(make)) == (high == 255)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": None}, "reward is None"),
        ({"discount": None}, "discount is None"),
        ({"step_type": None}, "step_type"),
        ({"step_type": 3}, "step_type"),
        ({"step_type": 0}, "step must not"),
    ],
)
def test_a_step_with_a_missing_field_is_bad_data(change, message):
    class Careless(KeyDoor):
        def step(self, action):
            return super().step(action)._replace(**change)

    with pytest.raises(InputError, match=message):
        notes(Careless)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"reset": lambda self: 0}, "reset does not follow Gymnasium's API"),
        ({"reset": lambda self, seed: np.eye(3)}, "reset does not follow Gymnasium's API"),
        ({"reset": lambda self, seed: (0, 1)}, "reset does not follow Gymnasium's API"),
        ({"step": lambda self, action: (0, 0, False, {})}, "step does not follow Gymnasium's API"),
        ({"step": lambda self, action: 1 / 0}, r"test_translation.py:\d+, with ZeroDivisionError"),
    ],
)
def test_a_broken_environment_is_refused_in_one_line_before_the_run(methods, message):
    with pytest.raises(InputError, match=message) as refusal:
        notes(lambda seed: type("Old", (Script,), methods)(THREE, [(0, {})] * 2))
    assert "\n" not in str(refusal.value)


class Sized(Script):
    def __init__(self, size=5):
        super().__init__(spaces.Discrete(99), [(size, {})] * 2)


class Required(Sized):
    def __init__(self, size):
        super().__init__(size)


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (Sized, [5, 5]),
        (lambda: Sized(), [5, 5]),
        (lambda size=4: Sized(size), [4, 4]),
        (lambda number: Sized(number), [7, 8]),
        (lambda *numbers: Sized(*numbers), [7, 8]),
        (lambda random_seed=0: Sized(random_seed), [7, 8]),
        (lambda size=1, *, seed: Sized(size + seed), [8, 9]),
        (lambda seed=0, /: Sized(seed), [7, 8]),
    ],
)
def test_a_seed_goes_only_to_a_parameter_that_is_meant_for_it(make, sizes):
    with open_batch(make, 2, seed=7) as batch:
        assert batch.reset().observation.tolist() == sizes


def test_a_class_gets_its_required_parameter_from_the_options_and_not_from_the_seed():
    with open_batch(f"{__name__}:Required", options={"size": 9}) as batch:
        assert batch.reset().observation.tolist() == [9]
    with pytest.raises(InputError, match=r"missing 1 required .*'size'"):
        open_batch(f"{__name__}:Required")


def test_a_mask_may_be_an_attribute_that_each_step_replaces():
    class Masking(Script):
        action_masks = property(lambda self: np.arange(3) == self.time)

    environment = gymnasium.Wrapper(Masking(THREE, [(0, {})] * 3))
    assert legal_actions(environment, 2) == np.eye(3).tolist()


def test_a_mask_under_another_name_is_pointed_out():
    info = {"valid_actions": [1, 0, 1], "mask": [1, 0], "place": [1, 0, 1]}
    printed = notes(lambda seed: Script(THREE, [(0, info)] * 2))
    assert printed.startswith("info.valid_actions looks like an action mask")
    assert printed.count("looks like") == 1


def test_a_box_of_integers_is_a_compound_action():
    script = Script(THREE, [(0, {})] * 3, spaces.Box(1, 3, (2,), np.int32))
    with open_batch(lambda seed: script) as batch:
        batch.reset()
        step(batch, 5)
        assert batch.spec.action_count == 9
    assert script.taken[0].tolist() == [2, 3]
