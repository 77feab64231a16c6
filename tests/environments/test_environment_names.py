import numpy as np
import pytest

from agent57_acme.config import load_config
from agent57_acme.config.loading import SIZES, preset_names
from agent57_acme.config.rendering import to_toml
from agent57_acme.environments.atari.games import human_normalised, published_scores
from agent57_acme.environments.registry import (
    batch_factory,
    for_new_run,
    imported_module,
    with_canonical_name,
)
from agent57_acme.errors import InputError
from agent57_acme.training.request import Request


def canonical(name):
    return with_canonical_name(load_config("", {"env.name": name})).env.name


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("pong", "pong"),
        ("Pong", "pong"),
        ("ALE/Pong-v5", "pong"),
        ("PongNoFrameskip-v4", "pong"),
        ("MontezumaRevenge", "montezuma_revenge"),
        ("Ms. Pac-Man", "ms_pacman"),
        ("ALE/UpNDown-v5", "up_n_down"),
        ("PongDeterministic-v4", "pong"),
        ("gym:PongDeterministic-v0", "pong"),
        ("ALE/AirRaid-v5", "air_raid"),
        ("ALE/Blackjack-v5", "blackjack"),
        ("Blackjack-v1", "gym:Blackjack-v1"),
        ("CartPole-v1", "gym:CartPole-v1"),
        ("CartPole", "gym:CartPole-v1"),
        ("gym:ALE/Pong-v5", "gym:ALE/Pong-v5"),
        ("MinAtar/Breakout-v1", "gym:MinAtar/Breakout-v1"),
        ("my.package:Maze-v0", "gym:my.package:Maze-v0"),
        ("gymnax:Breakout-MinAtar", "gymnax:Breakout-MinAtar"),
        ("random_coin", "random_coin"),
        ("my.module:make", "my.module:make"),
    ],
)
def test_spellings(spelling, name):
    assert canonical(spelling) == name


@pytest.mark.parametrize(
    ("typo", "hint"),
    [("pongg", "'pong'"), ("ALE/Brekout-v5", "'breakout'"), ("random-coin", "'random_coin'")],
)
def test_an_unknown_name_is_answered_with_the_nearest(typo, hint):
    with pytest.raises(InputError, match=hint):
        canonical(typo)


def test_options_reach_a_task_and_are_refused_for_atari():
    options = {"env.options": {"side": 4, "image": True}}
    batch = batch_factory(load_config("", {"env.name": "random_coin", **options}).env)(2, 0, 1)
    assert batch.reset().observation.shape == (2, 4, 4, 2)
    with pytest.raises(InputError, match="does not apply to Atari"):
        batch_factory(load_config("", {"env.name": "pong", **options}).env)


def test_published_scores_reproduce_the_papers_summary():
    percent = [100 * human_normalised(game, s.agent57) for game, s in published_scores().items()]
    assert len(percent) == 57
    summary = [np.clip(percent, 0, 100).mean(), np.mean(percent), *np.percentile(percent, [50, 5])]
    np.testing.assert_allclose(summary, [100, 4766.25, 1933.49, 116.67], rtol=1e-4)


@pytest.mark.parametrize("name", ["Hopscotch-v3", "zzyzx", "x"])
def test_a_far_name_gets_no_hint(name):
    with pytest.raises(InputError, match=r"Unknown environment .* package:ID"):
        canonical(name)


@pytest.mark.parametrize(
    "name", ["Pong-ram-v4", "ALE/Pong-ram-v5", "Pong-ramNoFrameskip-v4", "gym:Pong-ram-v0"]
)
def test_a_spelling_that_means_ram_never_gets_the_screen(name):
    with pytest.raises(InputError, match=r"gym:ALE/Pong-v5 --set env\.options\.obs_type=ram"):
        canonical(name)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("gym:ALE/Pong-v5", "env.sticky_actions", 0.25),
        ("gym:ALE/Pong-v5", "env.frame_stack", 4),
        ("CartPole-v1", "env.frame_size", 42),
        ("key_door", "env.mode", 0),
        ("my.module:make", "env.max_frames", 100),
        ("pong", "env.workers", 2),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(name, setting, value):
    with pytest.raises(InputError, match=f"{setting} (applies only|does not apply)"):
        for_new_run(load_config("", {"env.name": name, setting: value}), [setting])


def frame_stack(request):
    config = load_config(request.sources, request.given)
    return for_new_run(config, request.chosen).env.frame_stack


def test_a_presets_atari_settings_are_recorded_only_on_atari():
    assert frame_stack(Request("r2d2", {"env.name": "pong"})) == 4
    assert frame_stack(Request("r2d2", {"env.name": "key_door"})) == 1


@pytest.mark.parametrize("value", [4, 7], ids=["as in r2d2", "in no preset"])
def test_an_atari_setting_in_a_users_file_or_config_is_refused(tmp_path, value):
    (tmp_path / "mine.toml").write_text(f"env.frame_stack = {value}")
    task, config = {"env.name": "key_door"}, load_config("fast", {"env.frame_stack": value})
    for request in Request(f"{tmp_path}/mine.toml", task), Request("", task).with_config(config):
        with pytest.raises(InputError, match=r"env\.frame_stack applies only to an Atari game"):
            frame_stack(request)


@pytest.mark.parametrize("algorithm", sorted(set(preset_names()) - set(SIZES)))
def test_a_listing_of_any_presets_serves_every_environment(tmp_path, algorithm):
    listing, task = tmp_path / "listing.toml", {"env.name": "key_door"}
    for size in ("", *SIZES):
        listing.write_text(to_toml(load_config(f"{algorithm},{size}")))
        assert frame_stack(Request(str(listing), task)) == 1
    with pytest.raises(InputError, match=r"env\.frame_stack applies only"):
        frame_stack(Request(str(listing), task | {"env.frame_stack": 4}))
    listing.write_text(to_toml(load_config(algorithm, {"env.sticky_actions": 0.25})))
    with pytest.raises(InputError, match=r"env\.sticky_actions applies only"):
        frame_stack(Request(str(listing), task))


def test_the_module_that_a_name_imports():
    named = ["a.b:make", "gym:a.b:Maze-v0", "a.b:Maze-v0"]
    assert set(map(imported_module, named)) == {"a.b"}
    assert not any(
        map(imported_module, ["pong", "gym:CartPole-v1", "bsuite:catch", "gymnax:Catch"])
    )


@pytest.mark.parametrize("name", ["ALE/Combat-v5", "maze_craze"])
def test_a_game_for_two_players_is_refused_as_such(name):
    with pytest.raises(InputError, match="only with two players"):
        with_canonical_name(load_config("", {"env.name": name}))
