"""The order in which presets, files and overrides apply, and the values that they may hold."""

import itertools

import numpy as np
import pytest

from agent57_acme.config.loading import SIZES, load_config, parse_override, preset_names
from agent57_acme.config.rendering import as_saved
from agent57_acme.config.unused import describe_unused
from agent57_acme.errors import InputError

ALGORITHMS = [name for name in preset_names() if name not in SIZES]


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "mine.toml").write_text(text)
        return tmp_path / "mine.toml"

    return write


@pytest.mark.parametrize(("algorithm", "size"), list(itertools.product(ALGORITHMS, SIZES)))
def test_the_order_of_an_algorithm_and_a_size_does_not_matter(algorithm, size):
    assert load_config(f"{size},{algorithm}") == load_config(f"{algorithm},{size}")


def test_a_size_wins_over_an_algorithm_and_over_an_earlier_size():
    assert load_config("small,ngu").replay.block_length == 8
    assert load_config("small,ngu,debug").replay.block_length == 4


def test_a_file_wins_over_every_preset_unless_it_comes_before_them_all(write):
    mine = write("replay.block_length = 5")
    for sources in (f"ngu,{mine},small", f"small,{mine},ngu"):
        assert load_config(sources) == load_config("ngu,small", {"replay.block_length": 5})
    assert load_config(f"{mine},small,ngu") == load_config("ngu,small")


def test_tables_for_a_size_apply_after_that_size_alone(write):
    mine = write("learner.batch_size = 6\n[with_size.small.learner]\nbatch_size = 7")
    batch_sizes = {
        f"{mine}": 6,
        f"{mine},small": 7,
        f"small,{mine}": 7,
        f"{mine},debug": 4,
        f"{mine},small,debug": 4,
    }
    assert {s: load_config(s).learner.batch_size for s in batch_sizes} == batch_sizes


@pytest.mark.parametrize("text", ["with_size = 1", "with_size.small = 1", "[with_size.huge.run]"])
def test_tables_for_no_size_are_refused(write, text):
    with pytest.raises(InputError, match="The sizes are small"):
        load_config(write(text))


@pytest.mark.parametrize("depth", [100, 5000])
def test_deep_nesting_is_refused(write, depth):
    nested = "[" * depth + "]" * depth
    for text in (f"env.options.a = {nested}", f"env.options{'.a' * depth} = 1"):
        with pytest.raises(InputError, match="nested more than"):
            load_config(write(text))
    with pytest.raises(InputError, match="nested more than"):
        load_config("", dict([parse_override(f"env.options.a={nested}")]))


def test_numpy_values_and_paths_are_settings(tmp_path):
    given = {
        "run.seed": np.int64(1),
        "run.save_replay": np.False_,
        "run.replay_directory": tmp_path,
        "network.mlp": np.array([8, 8]),
        "env.options": {"sizes": [np.float32(0.5)]},
    }
    config = as_saved(load_config("", given))
    assert [config.flat()[name] for name in given] == [
        1,
        False,
        str(tmp_path),
        (8, 8),
        {"sizes": [0.5]},
    ]


@pytest.mark.parametrize(
    ("preset", "name", "value", "switch"),
    [
        ("r2d2", "intrinsic.memory_capacity", 99, "intrinsic.reward is 'none'"),
        ("agent57", "network.torso_options.depth", 2, "network.torso is ''"),
        ("agent57", "learner.n_steps", 3, "learner.returns is 'retrace'"),
        ("ngu", "bandit.window", 99, "bandit.enabled is False"),
        ("agent57", "run.target_streak", 1, "run.target_return is inf"),
    ],
)
def test_a_setting_of_a_part_that_is_off_is_pointed_out(preset, name, value, switch):
    named = {name: value, "learner.learning_rate": 0.1}
    lines = describe_unused(load_config(preset, named), named)
    assert lines == [f"{name} has no effect while {switch}."]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(".1", 0.1), ("-.5e1", -5.0), ("5.", 5.0), ("1e5", 1e5), ("1_000", 1000), ("True", True)],
        *[("[.5, 1.]", [0.5, 1.0]), ("./runs", "./runs"), ("1,2", "1,2"), ("None", "None")],
    ],
)
def test_a_number_is_read_as_people_type_it_and_text_stays_text(text, value):
    assert repr(parse_override(f"env.options.x={text}")) == repr(("env.options.x", value))
