"""A run directory through all that users do to it. One file, so that all share compiled code.

`AGENT57_HISTORIES=100` runs that many random histories in place of two.
"""

import json
import os
import random
import re
import shutil
from pathlib import Path

import dm_env
import numpy as np
import pytest
import safetensors.numpy
from fingerprint import fingerprint
from histories import History
from tiny_runs import (
    STORED,
    TINY,
    Lever,
    contents,
    copy_of,
    flip_bit,
    halve,
    newest_checkpoint,
    saved_progress,
    train_tiny,
)

import agent57_acme as a57
from agent57_acme.agent.actor import Actor
from agent57_acme.agent.builder import Builder
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.config import loading
from agent57_acme.environments.registry import batch_factory
from agent57_acme.errors import InputError
from agent57_acme.evaluation import arm_choice
from agent57_acme.evaluation.evaluate import EvaluationRequest, evaluate
from agent57_acme.report import write_run_report
from agent57_acme.runs.changes import changes
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.policy import SavedAgent
from agent57_acme.training import ending
from agent57_acme.training.defaults import default_directory
from agent57_acme.training.request import Request as TrainingRequest
from agent57_acme.training.request import continued_settings

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_training")]


def refused(run, message, *arguments, **options):
    """Checks that continuing `run` is refused, and that no file beside or in it changes."""
    before = contents(run.path.parent)
    with pytest.raises(InputError, match=message):
        a57.train(*arguments, run_dir=run, **{"steps": 400} | options)
    assert contents(run.path.parent) == before


def changed_by(run, sources="", overrides=None):
    """Returns the settings that a command would change."""
    directory = RunDirectory(run)
    config, _, _ = continued_settings(TrainingRequest(str(sources), overrides or {}), directory)
    directory.check(config)
    return {change.name: change.after for change in changes(directory.trained_config(), config)}


def edit_settings(run, old, new):
    file = run.path / "config.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def changed_presets(monkeypatch):
    read = loading._read
    changed = {"network.head_width": 12, "replay.capacity": 100, "learner.learning_rate": 0.5}
    monkeypatch.setattr(
        loading, "_read", lambda name: read(name) | (changed if name == "debug" else {})
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("AGENT57_HISTORIES", "2"))))
def test_after_any_history_a_run_goes_on_whole_or_is_refused_untouched(seed, tmp_path, monkeypatch):
    history = History(tmp_path / "place", random.Random(seed), monkeypatch)
    for _ in range(12):
        history.disturb()
        history.resume()
    assert history.resumed


# Settings


def test_a_run_resumes_by_its_directory_alone_and_records_what_changed(run, capsys):
    before = run.config
    a57.train(run_dir=run, steps=400, overrides={"run.log_seconds": 7})
    assert [change.name for change in changes(before, run.config)] == [
        "run.steps",
        "run.log_seconds",
    ]
    printed = capsys.readouterr().out
    assert "Changed: run.log_seconds was 2.0 and is now 7.0." in printed
    assert "Restored 5" in printed
    recorded = json.loads((run.path / "changes.jsonl").read_text().splitlines()[-1])
    assert recorded["settings"] == {"run.steps": [300, 400], "run.log_seconds": [2, 7]}


def test_the_first_command_changes_nothing_even_without_its_overrides(run, changed_presets):
    assert changed_by(run, "debug", {"env.name": "random_coin", **TINY}) == {}
    assert changed_by(run, "agent57,debug", {"env.name": "random_coin"}) == {}


def test_a_script_that_loads_a_config_resumes_after_its_preset_has_changed(run, changed_presets):
    before = run.config
    a57.train("random_coin", a57.load_config("debug", {"run.steps": 320}), run)
    assert [change.name for change in changes(before, run.config)] == ["run.steps"]


@pytest.mark.parametrize("sources", ["ngu,debug", "small", "fast"])
def test_another_preset_is_refused_and_not_ignored(run, sources):
    refused(run, "did not begin with the preset", config=sources)


def test_a_file_applies_where_it_has_changed_since_the_run_read_it(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("run.log_seconds = 3\nrun.stall_seconds = 100")
    run = train_tiny(tmp_path / "run", {"run.log_seconds": 4}, config=f"debug,{file}")
    assert changed_by(run, f"debug,{file}") == {}
    file.write_text("run.log_seconds = 3\nrun.stall_seconds = 200")
    assert changed_by(run, f"debug,{file}") == {"run.stall_seconds": 200}


def test_a_new_step_budget_lifts_the_time_limit_of_the_old_one(run):
    a57.train(run_dir=run, steps=400, minutes=50)
    assert changed_by(run) == {}
    assert changed_by(run, "", {"run.steps": 500}) == {"run.steps": 500, "run.minutes": 0}


def test_edits_to_config_toml_apply_unless_they_would_lose_or_spoil_something(run):
    edit_settings(run, "log_seconds = 2.0", "log_seconds = 9.0")
    assert changed_by(run) == {"run.log_seconds": 9}
    edit_settings(run, "capacity = 200", "capacity = 100")
    refused(run, "confirm it with --set replay.capacity=100")
    assert changed_by(run, "", {"replay.capacity": 100})["replay.capacity"] == 100
    edit_settings(run, "capacity = 100", "capacity = 200")
    edit_settings(run, "beta_max = 0.3", "beta_max = 0.7")
    refused(run, "arms.beta_max = 0.3, which cannot change")
    assert a57.load_policy(run).config.arms.beta_max == 0.3


@pytest.mark.parametrize(
    "setting",
    [
        {"learner.average_weights": True},
        {"learner.normalise_rewards": True},
        {"learner.muon_step": 1.0},
        {"intrinsic.weight_decay": 0.1},
        {"network.head_per_arm": True},
        {"arms.intrinsic_gamma": 0.5},
    ],
)
def test_a_setting_that_shapes_the_saved_state_is_fixed(run, setting):
    refused(run, f"{next(iter(setting))} = .*, which cannot change", overrides=setting)


def test_an_environment_whose_spec_has_changed_is_refused(run):
    directory = RunDirectory(run)
    other = directory.load_spec()._replace(actions=Lever(0, actions=6).action_spec())
    with pytest.raises(InputError, match="other observations or actions"):
        directory.claim(run.config, other)


# Slips


@pytest.mark.parametrize("status", ["interrupted", "running", "failed"])
def test_a_budget_that_is_spent_changes_nothing(run, status):
    RunDirectory(run).update_summary(status=status)
    refused(run, "counts from the start of the run", steps=100)


def test_a_small_budget_does_not_cut_replay_that_is_newer_than_the_checkpoint(run, capsys):
    directory = RunDirectory(run)
    state = directory.checkpoints.load_learner(Networks(directory.load_spec(), run.config))
    directory.checkpoints.save(state, Progress(env_steps=10), {}, keep=3)
    refused(run, "would keep only part of it", steps=20)
    a57.train(run_dir=run, steps=100)
    assert "Restored 5" in capsys.readouterr().out


def test_a_budget_counts_from_the_checkpoint_that_a_run_goes_back_to(run):
    a57.train(run_dir=run, checkpoint=1, steps=250)
    assert 250 <= run.summary["env_steps"] < 300


def test_a_run_that_was_stopped_in_its_final_evaluation_finishes(run):
    RunDirectory(run).update_summary(status="interrupted", eval_return=None)
    summary = a57.train(run_dir=run).summary
    assert (summary["status"], len(summary["evaluation"]["returns"])) == ("finished", 4)


def test_replay_is_given_up_only_on_request(run, tmp_path, capsys):
    refused(run, "block_length = 4.*--discard-replay", overrides={"replay.block_length": 8})
    other_launch = copy_of(STORED / "format_2_local_mp", tmp_path / "other")
    refused(other_launch, "run.launch = 'local_mp'.*--discard-replay")
    saved = contents(run.path / "replay")
    a57.train(run_dir=run, steps=350, overrides={"run.save_replay": False})
    assert contents(run.path / "replay") == saved
    a57.train(run_dir=run, steps=400, discard_replay=True)
    assert "Replay starts empty" in capsys.readouterr().out


@pytest.mark.parametrize("also", [[], ["replay"], ["replay", "checkpoints"], ["summary.json"]])
def test_a_run_whose_checkpoints_were_deleted_is_refused(run, also):
    for path in [*run.path.glob("checkpoints/0*"), *(run.path / name for name in also)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    refused(run, "checkpoints are gone", "random_coin", "debug")


def test_a_run_that_never_saved_begins_again_beside_what_it_logged(run):
    for path in [*run.path.glob("checkpoints/0*"), run.path / "replay"]:
        shutil.rmtree(path)
    RunDirectory(run).update_summary(status="running", has_saved=False)
    rows, best = run.metrics(), (run.path / "checkpoints/best.safetensors").read_bytes()
    a57.train(run_dir=run)
    attempt = a57.Run(run.path / "attempts/00000001")
    assert (attempt.metrics(), (attempt.path / "best.safetensors").read_bytes()) == (rows, best)
    steps = [row["env_steps"] for row in run.metrics()]
    assert steps == sorted(steps)


def test_runs_that_take_turns_at_one_path_keep_their_own_replay(tmp_path, capsys):
    shared = {"run.replay_directory": str(tmp_path / "scratch")}
    old = train_tiny(tmp_path / "run", shared, steps=110).path.rename(tmp_path / "old")
    train_tiny(tmp_path / "run", shared)
    for path in (old, tmp_path / "run"):
        a57.train(run_dir=path, steps=300)
    short, full = map(int, re.findall(r"Restored (\d+)", capsys.readouterr().out))
    assert 20 < short < 40 < full


def test_another_runs_checkpoint_and_replay_are_not_used(run, tmp_path, capsys):
    other = train_tiny(tmp_path / "other")
    shutil.copytree(newest_checkpoint(other), run.path / "checkpoints/00000009")
    shutil.copytree(other.path / "replay/00000001", run.path / "replay/00000009")
    shutil.rmtree(run.path / "replay/00000002")
    steps = run.summary["env_steps"]
    a57.train(run_dir=run, steps=400)
    printed = capsys.readouterr()
    assert "00000009/progress.json belongs to another run, so checkpoint 2 is used" in printed.err
    assert f"Resuming at {steps} steps" in printed.out
    assert "is another run's" in printed.out
    assert (run.path / "replay/00000009").exists()


# Damage


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "learner.safetensors", "progress.json", "bandits.json"]
)
def test_one_flipped_bit_is_named_by_eval_and_train_with_the_checkpoint_used(run, capsys, name):
    file = newest_checkpoint(run) / name
    flip_bit(file, -32)
    warning = f"{re.escape(str(file))} is damaged .*, so checkpoint 1 is used"
    checkpoint = evaluate(EvaluationRequest(run.path, 4))["checkpoint"]
    assert re.search(warning, capsys.readouterr().err)
    assert checkpoint["which"] == "1"
    with pytest.raises(InputError, match="is damaged"):
        a57.load_policy(run, checkpoint=2)
    a57.train(run_dir=run, steps=400)
    printed = capsys.readouterr()
    assert re.search(warning, printed.err)
    assert f"Resuming at {checkpoint['env_steps']} steps" in printed.out


@pytest.mark.parametrize("damage", [halve, Path.unlink, lambda path: path.write_text("")])
@pytest.mark.parametrize("name", ["summary.json", "spec.json", "config.toml", "run.json"])
def test_a_run_outlives_damage_to_any_one_of_its_own_files(run, capsys, name, damage):
    config = run.config
    damage(run.path / name)
    assert a57.load_policy(run).config == config
    a57.train(run_dir=run, steps=320)
    printed = capsys.readouterr()
    is_unneeded = name == "run.json" and damage is Path.unlink
    assert is_unneeded or f"{run.path / name} is damaged" in printed.err
    assert "Restored 5" in printed.out
    assert [change.name for change in changes(config, run.config)] == ["run.steps"]
    a57.load_policy(run)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("damage", [halve, lambda path: flip_bit(path, -32)])
def test_damaged_best_weights_are_named_and_kept(run, damage):
    best = run.path / "checkpoints/best.safetensors"
    damage(best)
    with pytest.raises(InputError, match=r"best\.safetensors is damaged"):
        a57.load_policy(run, checkpoint="best")
    damaged = best.read_bytes()
    a57.train(run_dir=run, steps=320)
    assert Path(f"{best}.damaged").read_bytes() == damaged


def test_checkpoints_and_run_json_are_enough_to_go_on(run):
    before = run.config
    for path in run.path.iterdir():
        if path.name not in ("checkpoints", "run.json"):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    a57.train(run_dir=run.path, steps=400)
    assert [change.name for change in changes(before, run.config)] == ["run.steps"]
    assert saved_progress(run)["env_steps"] >= 400


def test_any_kept_checkpoint_can_be_played_and_resumed(run, capsys):
    first, second = (contents(run.path / f"checkpoints/0000000{n}") for n in (1, 2))
    steps = evaluate(EvaluationRequest(run.path, 4, checkpoint="1"))["checkpoint"]["env_steps"]
    assert 200 <= steps < 210
    refused(run, "no checkpoint '7'.*: 1, 2", checkpoint=7)
    refused(run, "--init-from", checkpoint="best")
    a57.train(run_dir=run, checkpoint=1, overrides={"run.checkpoints_kept": 9})
    assert f"Resuming at {steps} steps" in capsys.readouterr().out
    assert (first | second).items() <= contents(run.path).items()
    assert saved_progress(run)["env_steps"] >= 300


def test_a_failed_run_has_a_report_and_names_its_checkpoints(run, monkeypatch, capsys):
    def diverge(row):
        raise FloatingPointError("The loss is inf.")

    monkeypatch.setattr("agent57_acme.api.training.write_run_report", write_run_report)
    with pytest.raises(FloatingPointError):
        a57.train(run_dir=run, steps=400, callback=diverge)
    assert run.summary["status"] == "failed"
    assert "failed" in (run.path / "report.html").read_text()
    assert "These are kept: 1, 2." in capsys.readouterr().out


# Earlier formats


@pytest.mark.parametrize("name", ["format_1", "format_2_single", "format_2_local_mp"])
def test_an_old_run_keeps_its_settings_under_its_first_command(name, changed_presets):
    assert changed_by(STORED / name) == {}
    assert changed_by(STORED / name, "debug", {"env.name": "random_coin"}) == {}
    old = RunDirectory(STORED / name).load_config()
    assert not any([old.env.action_masks, old.env.byte_codes, old.evaluation.trials])
    with pytest.raises(InputError, match="did not begin with the preset 'r2d2'"):
        changed_by(STORED / name, "r2d2,debug")


def test_a_run_of_the_released_fast_preset_plays_and_learns_as_it_did(tmp_path):
    """The stored fingerprint is that which version 0.3.0 printed."""
    run = copy_of(STORED / "format_2_fast", tmp_path / "run")
    assert changed_by(run, "fast,debug", {"env.name": "random_coin"}) == {}
    expected, actual = json.loads((STORED / "format_2_fast.json").read_text()), fingerprint(run)
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, rtol=1e-3, err_msg=name)


def test_an_old_run_moves_to_this_format_with_the_replay_that_it_kept_elsewhere(tmp_path, capsys):
    run = copy_of(STORED / "format_2_single", tmp_path / "run")
    edit_settings(run, 'replay_directory = ""', 'replay_directory = "../scratch"')
    summary = json.loads((run.path / "summary.json").read_text()) | {"path_digest": "0123abcd"}
    (run.path / "summary.json").write_text(json.dumps(summary))
    shutil.move(run.path / "replay", tmp_path / "scratch/replay-0123abcd")
    directory = RunDirectory(run)
    for _ in range(2):  # As old files, and then beside a run.json.
        directory.claim(run.config, directory.load_spec())
        directory.release()
        assert directory.checkpoints.load_progress().env_steps == 303
        assert directory.saved_replay(run.config).restore(lambda folder: 7).startswith("Restored")
    assert not run.config.env.action_masks
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("kept", [0, 2000, -2])
def test_an_old_runs_only_copy_of_its_settings_is_named_when_cut_short(tmp_path, kept):
    run = copy_of(STORED / "format_2_single", tmp_path / "run")
    file = run.path / "config.toml"
    file.write_text(file.read_text()[:kept])
    refused(run, r"config\.toml is damaged")


def test_an_old_run_is_still_found_at_its_default_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def place(sources):
        request = TrainingRequest(sources, {"env.name": "random_coin"})
        return default_directory(request).name.removeprefix("random_coin-")

    assert [place(""), place("debug,ngu")] == ["auto-seed0", "ngu-debug-seed0"]
    for name in ("agent57", "debug-ngu"):
        copy_of(STORED / "format_2_single", f"runs/random_coin-{name}-seed0")
    assert [place(""), place("debug,ngu")] == ["agent57-seed0", "debug-ngu-seed0"]


# From Python


def test_a_callback_gets_every_row_and_stops_the_run(tmp_path):
    rows = []

    def watch(row):
        rows.append(row)
        return row["learner_updates"] > 0

    run = train_tiny(tmp_path / "run", steps=10**6, callback=watch)
    assert (run.summary["stopped_by"], run.summary["status"]) == ("callback", "interrupted")
    assert run.summary["env_steps"] == next(r["env_steps"] for r in rows if r["learner_updates"])
    for stream in ("training", "evaluation"):
        seen = [row["env_steps"] for row in rows if row["stream"] == stream]
        assert seen == [row["env_steps"] for row in run.metrics(stream)] != []


def test_a_call_without_a_directory_never_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (train_tiny(None, steps=110) for _ in "ab")
    assert second.path == first.path.with_name(f"{first.path.name}-2")


def test_a_new_run_starts_from_the_layers_that_fit(run, tmp_path, capsys):
    def weights(run, number):
        path = run.path / f"checkpoints/{number:08d}/weights.safetensors"
        return safetensors.numpy.load_file(path)

    command = {"env": lambda seed: Lever(seed, shape=(5,)), "init_from": run, "checkpoint": 1}
    new = a57.train(run_dir=tmp_path / "new", steps=20, seed=1, **command)
    source, start = weights(run, 1), weights(new, 1)
    listed = re.findall(r"(\S+) did not fit", capsys.readouterr().out)
    assert "q/extrinsic/mlp" in listed
    for name, array in start.items():
        if name.rpartition("/")[0] not in listed:
            np.testing.assert_array_equal(array, source[name])
    assert not start["q/extrinsic/mlp/b"].any()  # Its shape fits, but not without its weights.
    learner = safetensors.numpy.load_file(new.path / "checkpoints/00000001/learner.safetensors")
    np.testing.assert_array_equal(
        learner["target/extrinsic/torso/w"], source["q/extrinsic/torso/w"]
    )
    assert (learner["updates"], new.config.network) == (0, run.config.network)
    a57.train(run_dir=new, steps=40, **command)
    assert "Resuming at 20 steps" in capsys.readouterr().out
    refused(run, "--init-from begins a new run", init_from=new)
    assert new.summary["episodes"] == new.summary["env_steps"] == 40  # The function was played.
    with pytest.raises(InputError, match="exists only in the script or notebook"):
        evaluate(EvaluationRequest(new.path, 1))


def test_a_loaded_policy_acts_on_a_batch_as_on_each_environment(run):
    edit_settings(run, "\nepsilon = 0.01\n", "\nepsilon = 0.0\n")
    rng = np.random.default_rng(0)
    observations, rewards = rng.random((3, 4, 4), np.float32), rng.random((3, 4))
    batch, alone = (a57.load_policy(run, arm=2) for _ in "ab")
    first = np.array([[1, 1, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]], bool)
    for time in range(3):
        actions = batch.select_actions(observations[time], rewards[time], first[time])
        assert batch.q_values().shape == (4, 4)
        np.testing.assert_array_equal(actions, batch.q_values().argmax(axis=1))
    alone.observe_first(dm_env.restart(observations[1, 1]))
    action = alone.select_action(observations[1, 1])
    alone.observe(action, dm_env.transition(rewards[2, 1], observations[2, 1]))
    alone.select_action(observations[2, 1])
    np.testing.assert_allclose(alone.q_values(), batch.q_values()[1], rtol=0.05, atol=0.02)
    other_arm = a57.load_policy(run, arm=3)
    other_arm.select_actions(observations[0])
    batch.select_actions(list(observations[0]), first=True)
    assert not np.allclose(other_arm.q_values(), batch.q_values())
    with pytest.raises(InputError, match="arm takes 0 to 3"):
        a57.load_policy(run, arm=4)


# The arm


def test_the_final_arm_is_saved_and_a_checkpoint_that_was_not_played_has_none(run, monkeypatch):
    monkeypatch.setattr(arm_choice, "choose_arm", lambda count, play_round, favourite: 2)
    a57.train(run_dir=run, steps=320)
    assert run.summary["evaluation"]["arm"] == a57.load_policy(run).arm == 2
    assert "arm_comparison" not in evaluate(EvaluationRequest(run.path, 4))

    monkeypatch.setattr(ending, "_evaluate", lambda *arguments: None)  # As a kill would.
    a57.train(run_dir=run, steps=600)
    assert saved_progress(run)["arm_is_provisional"]
    assert a57.load_policy(run).arm == 0
    assert evaluate(EvaluationRequest(run.path, 4))["arm"] == 2


def test_arms_are_compared_on_their_own_episodes(run, monkeypatch):
    """Each episode pays the number of the arm that played it."""
    directory = RunDirectory(run)
    networks = Networks(directory.load_spec(), run.config)
    monkeypatch.setattr(Actor, "actions", lambda self: np.array(self.behaviour.arms))
    make_batch = batch_factory(run.config.env.model_copy(update={"name": "tiny_runs:Lever"}))
    agent = SavedAgent(Builder(run.config), networks, *directory.checkpoints.load_policy(networks))
    assert arm_choice.compare_arms(agent, make_batch, 1) == (3, 32)
    with pytest.raises(ZeroDivisionError):
        arm_choice.compare_arms(agent, make_batch, 1, after_step=lambda actor: 1 / 0)
