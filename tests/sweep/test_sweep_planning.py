"""What a sweep file means, and which of its runs are left."""

import re
import time
from pathlib import Path

import pytest

from agent57_acme.config import load_config
from agent57_acme.config.loading import replace
from agent57_acme.config.rendering import to_toml
from agent57_acme.errors import InputError
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.sweep import checks, grid
from agent57_acme.sweep.file import load_sweep

LAUNCH = Path(__file__).parents[2] / "launch"
BASE = {"directory": '"out"', "environments": '["random_coin"]', "presets": '"debug"'}


@pytest.fixture
def expand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def expand(**keys):
        lines = [f"{key} = {value}" for key, value in (BASE | keys).items() if value]
        Path("sweep.toml").write_text("\n".join(lines), encoding="utf-8")
        return grid.expand(load_sweep("sweep.toml"))

    return expand


def test_runs_go_seed_by_seed_to_their_own_folders(expand, tmp_path):
    runs = expand(environments='["ALE/Pong-v5"]', seeds="[3, 1]", variants="{a = {}, b = {}}")
    places = [str(run.path.relative_to(tmp_path / "out")) for run in runs]
    assert places == ["a/pong/seed3", "b/pong/seed3", "a/pong/seed1", "b/pong/seed1"]
    assert [run.config.run.seed for run in runs] == [3, 3, 1, 1]


def test_a_variants_presets_come_before_the_shared_ones(expand):
    settings = "{run.steps = 1e3, run.launch = 'single'}"  # The default launch depends on Python.
    (run,) = expand(presets='"small"', settings=settings, variants="{a.presets = 'ngu'}")
    expected = {"run.steps": 1000, "run.launch": "single", "env.name": "random_coin"}
    assert run.config == load_config("ngu,small", expected)
    assert run.config.replay.block_length == 8  # ngu alone has 40.


def test_settings_layer_from_shared_to_environment_to_variant(expand):
    (run,) = expand(
        settings="{env.options = {a = 1, b = 1, c = 1}}",
        environments='[{name = "random_coin", settings = {"env.options" = {b = 2, c = 2}}}]',
        variants='{v.settings = {"env.options.c" = 3}}',
    )
    assert run.config.env.options == {"a": 1, "b": 2, "c": 3}


def test_all_games_can_appear_twice(expand):
    sticky = '{name = "atari57", label = "sticky", settings.env.sticky_actions = 0.25}'
    runs = {
        run.environment: run.config.env for run in expand(environments=f'["atari57", {sticky}]')
    }
    assert len(runs) == 2 * 57
    assert (runs["pong-sticky"].name, runs["pong-sticky"].sticky_actions) == ("pong", 0.25)
    assert runs["pong"].sticky_actions == 0


def test_folder_names_are_plain_and_distinct():
    names = ["a b", "a/b", "a_b", "a:b", "..", "../x", "-a", "_slurm", "β", "γ", "x" * 300]
    folders = [grid.folder_name(name) for name in names]
    assert len(set(folders)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w.-]{0,80}", name, re.ASCII) for name in folders)
    assert grid.folder_name("beta-0.1") == "beta-0.1"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"directory": ""}, "directory is missing"),
        ({"seed": "[1]"}, "Unknown key 'seed'. The nearest valid name is 'seeds'"),
        ({"seeds": "5"}, "seeds cannot be 5: it must be a valid list"),
        ({"seeds": "[1, 1]"}, "seed '1' appears twice"),
        ({"seeds": str(list(range(20_001)))}, "the limit is 20,000"),
        ({"parallel": "0"}, "parallel cannot be 0"),
        ({"environments": "[]"}, "environments cannot be []"),
        ({"environments": '["pongg"]'}, "nearest valid name is 'pong'"),
        ({"environments": '["atari57", "Pong"]'}, "environment 'pong' appears twice"),
        ({"variants": "{ngu = {}, NGU = {}}"}, "variant 'NGU' appears twice"),
        ({"variants": '{"a\\nb" = {}}'}, "one line of printable text"),
        ({"variants": '{a = "ngu"}'}, "variants.a: it must be a table"),
        ({"variants": "{a.settings.arms.cont = 1}"}, "Variant 'a' on 'random_coin': Unknown"),
        ({"settings": "{run.seed = 1}"}, "run.seed comes from 'seeds'"),
        ({"presets": '"small"'}, "no budget"),
        ({"slurm": "{}", "settings": "{run = {steps = 0, minutes = 1}}"}, "needs run.steps"),
        ({"slurm": '{options = ["-p gpu"]}'}, "one long option"),
        ({"slurm": '{options = ["--array=0-3"]}'}, "'--array=0-3' would break"),
        ({"slurm": '{setup = ["#SBATCH --time=5"]}'}, "Use slurm.options"),
    ],
)
def test_bad_input_is_named(expand, keys, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        expand(**keys)
    assert "\n" not in str(refusal.value)


def test_the_atari_sweep_has_every_game():
    runs = grid.expand(load_sweep(str(LAUNCH / "atari57.toml")))
    assert (len(runs), len({run.config.env.name for run in runs})) == (171, 57)


def test_each_rung_of_the_ladder_adds_one_idea():
    runs = grid.expand(load_sweep(str(LAUNCH / "ablation_ladder.toml")))
    rungs = [
        (run.config.network.split, run.config.bandit.enabled, run.config.replay.sequence_length)
        for run in runs[:4]
    ]
    assert rungs == [(False, False, 80), (True, False, 80), (True, True, 80), (True, True, 160)]
    assert len({run.environment for run in runs}) == 10


@pytest.fixture
def is_pending(expand, monkeypatch):
    """Says whether a run that stopped at 2,004 of its 2,000 steps is left to do."""
    monkeypatch.setattr(checks, "call_in_child", lambda *_: None)  # JAX has threads by now.

    def is_pending(settings="{}", **summary):
        (old,) = expand()
        old.path.mkdir(parents=True)
        (old.path / "config.toml").write_text(
            to_toml(replace(old.config, {"actor.count": 3})), encoding="utf-8"
        )
        finished = {"status": "finished", "stopped_by": "steps", "env_steps": 2004}
        RunDirectory(old.path).update_summary(**finished | summary)
        return bool(checks.select_pending(expand(settings=settings), list_all=False))

    return is_pending


@pytest.mark.parametrize(
    ("settings", "summary", "expected"),
    [
        ("{}", {}, False),
        ("{run = {log_seconds = 1, minutes = 5}}", {}, False),
        ("{run.steps = 3000}", {}, True),
        ("{run.steps = 3000}", {"stopped_by": "target"}, False),
        ("{run.target_streak = 9}", {"stopped_by": "target", "env_steps": 1000}, True),
        ("{}", {"status": "failed"}, True),
        ("{}", {"status": "running"}, True),
    ],
)
def test_only_finished_runs_are_skipped(is_pending, settings, summary, expected):
    assert is_pending(settings, **summary) == expected


def test_a_run_that_finished_with_other_settings_is_refused(is_pending):
    with pytest.raises(InputError, match=r"learner\.batch_size was 4 and is now 8"):
        is_pending("{learner.batch_size = 8}")


def test_a_lowered_budget_is_pointed_out(is_pending, capsys):
    assert not is_pending("{run.steps = 1000}")
    assert "run.steps was 2000 and is now 1000" in capsys.readouterr().out


def test_a_resumed_runs_changes_are_pointed_out(is_pending, capsys):
    assert is_pending("{learner.batch_size = 8}", status="interrupted")
    assert "learner.batch_size was 4 and is now 8" in capsys.readouterr().out


def test_a_foreign_folder_in_a_runs_place_is_refused(expand):
    (run,) = expand()
    (run.path / "photos").mkdir(parents=True)
    with pytest.raises(InputError, match="something other than an agent57 run"):
        checks.select_pending([run], list_all=False)


def hanging_environment():
    time.sleep(60)


def test_an_environment_that_hangs_is_refused_before_any_run_starts(expand):
    settings = "{run.steps = 100, run.stall_seconds = 0.1}"
    (run,) = expand(environments=f'["{__name__}:hanging_environment"]', settings=settings)
    with pytest.raises(InputError, match="stalled: its construction had not returned"):
        checks._try_parts(run.config)


def test_the_comparison_of_bonuses_changes_only_how_the_agent_explores():
    runs = grid.expand(load_sweep(str(LAUNCH / "bonuses.toml")))
    assert {run.config.intrinsic.reward for run in runs} == {"frontier", "e3b", "noveld", "icm"}
    first = runs[0].config.flat()
    changed = {k for run in runs for k, value in run.config.flat().items() if value != first[k]}
    steering = {"intrinsic.avoid_repeats", "intrinsic.untried_bonus"}
    assert changed == {"run.seed", "intrinsic.reward", *steering}
