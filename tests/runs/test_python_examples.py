"""The examples of training from Python, and what is picked for a run that names no preset."""

import importlib.util
import json
import re
import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_runs import Lever

import agent57_acme as a57
from agent57_acme import compat
from agent57_acme.errors import InputError
from agent57_acme.system import machine
from agent57_acme.training import start as training
from agent57_acme.training.request import Request

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_training")]


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_a_run_is_trained_played_and_fine_tuned(example, tmp_path):
    printed = example("train_in_python.py", tmp_path / "first", 300)
    assert "Picked --config fast,small" in printed
    assert "observation float32[4]: standardised, into the MLP" in printed
    first = a57.Run(tmp_path / "first")
    assert f"Return {first.summary['eval_return']:g} after" in printed
    assert "Q values in environment 0: [" in example("batch_policy.py", first.path)
    printed = example("fine_tune.py", first.path, tmp_path / "second", "gym:CartPole-v1", 300)
    assert f"Starting from {first.path}" in printed
    misfits = re.findall(r"(\w+)/\S+ did not fit", printed)
    assert set(misfits) == {"reward_scale"}  # The environment has another name.


def leveldb_records(data, block=2**15, header=7):
    """W&B's offline file is a header and then a LevelDB log, whose records may span blocks."""
    position, record = header, b""
    while position + header <= len(data):
        if block - position % block < header:  # The rest of this block is padding.
            position += -position % block
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        position += header + length
        record += data[position - length : position]
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield record
            record = b""


@pytest.mark.skipif(not importlib.util.find_spec("wandb"), reason="needs the wandb extra")
def test_weights_and_biases_gets_every_row_offline(example, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    run = a57.Run(tmp_path / "run")
    example("log_to_wandb.py", run.path, 300)
    wandb.teardown()
    (file,) = run.path.glob("wandb/offline-run-*/*.wandb")
    records = list(map(Record.FromString, leveldb_records(file.read_bytes())))
    assert [r.run.project for r in records if r.HasField("run")][0:1] == ["agent57"]
    rows = [
        {
            item.key or item.nested_key[0]: json.loads(item.value_json)
            for item in record.history.item
        }
        for record in records
        if record.HasField("history")
    ]
    assert len(rows) == len(run.metrics("training")) + len(run.metrics("evaluation"))
    assert rows[-1]["evaluation/mean"] == run.summary["eval_return"]
    assert rows[-1]["env_steps"] == run.summary["env_steps"]


def screen(seed):
    return Lever(seed, shape=(64, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("env", "gpus", "has_stack", "given", "presets", "launch"),
    [
        ("random_coin", 1, True, {}, ["fast", "small"], "single"),
        ("random_coin", 0, True, {"replay.samples_per_insert": 0}, ["fast", "small"], "local_mp"),
        (f"{__name__}:screen", 0, True, {}, ["fast", "laptop"], "local_mp"),
        (f"{__name__}:screen", 0, False, {}, ["fast", "laptop"], "single"),
        (f"{__name__}:screen", 1, True, {}, ["fast"], "single"),
        (f"{__name__}:screen", 1, True, {"learner.device": "cpu"}, ["fast", "laptop"], "local_mp"),
        ("random_coin", 0, True, {"run.launch": "local_mp"}, ["fast", "small"], "local_mp"),
    ],
)
def test_the_size_and_launch_suit_the_task_and_the_machine(
    tmp_path, monkeypatch, env, gpus, has_stack, given, presets, launch
):
    monkeypatch.setattr(machine, "count_gpus_elsewhere", lambda: gpus)
    monkeypatch.setattr(compat, "has_stack", lambda: has_stack)
    settled = settle(tmp_path, Request("", {"env.name": env, **given}))
    assert (settled.origin.presets, settled.config.run.launch) == (presets, launch)


@pytest.mark.parametrize(("has_stack", "launch"), [(True, "local_mp"), (False, "single")])
def test_the_papers_agent_is_left_as_it_is(tmp_path, monkeypatch, has_stack, launch):
    monkeypatch.setattr(compat, "has_stack", lambda: has_stack)
    config = settle(tmp_path, Request("agent57", {"env.name": "pong"})).config
    assert config == a57.load_config("", {"env.name": "pong", "run.launch": launch})


def test_an_atari_setting_in_a_whole_config_is_pointed_out_on_a_task(tmp_path):
    config = a57.load_config("debug", {"env.name": "key_door", "env.frame_stack": 7}).model_copy()
    settled = settle(tmp_path, Request().with_config(config))
    assert settled.config.env.frame_stack == 1
    assert "env.frame_stack has no effect outside Atari." in settled.remarks


@pytest.mark.parametrize("table", [{"env": {"frame_stack": 7}}, {"run": {"launch": "local_mp"}}])
def test_overrides_in_tables_are_checked_like_dotted_ones(tmp_path, table):
    with pytest.raises(InputError, match=r"only to an Atari game|stays in this process"):
        a57.train("key_door", "debug", tmp_path / "run", steps=10, overrides=table)


def test_a_picked_replay_shrinks_to_fit_but_a_named_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "available_memory", lambda: 2 * 10**9)
    given = {"env.name": f"{__name__}:screen", "run.launch": "single", "learner.device": "cpu"}
    directory = training.RunDirectory(tmp_path / "run")
    picked = settle(tmp_path, Request("", given))
    capacity = training._check_or_shrink(picked, directory, None).plan.config.replay.capacity
    assert capacity * 64 * 64 * 3 < 2 * 10**9 < picked.config.replay.capacity * 64 * 64 * 3
    named = settle(tmp_path, Request("", given | {"replay.capacity": 10**6}))
    with pytest.raises(InputError, match="would fit"):
        training._check_or_shrink(named, directory, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": Lever(0)}, "a function from a seed"),
        ({"env": "pong", "config": {"run.steps": 5}}, "as `overrides`"),
        ({"env": "pong", "callback": 3}, "callback is a function"),
        ({"env": "pong", "overrides": {"run.launch": "local_mp"}}, "make_program"),
        ({"env": "pong", "init_from": "absent"}, "There is no directory"),
        ({}, "No environment is named"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        a57.train(run_dir=tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()


def settle(folder, request):
    directory = training.RunDirectory(folder / "run")
    return training._settle(request, directory, None, lambda call, *arguments: call(*arguments))


def test_the_masked_example_trains_and_plays_with_no_illegal_action(tmp_path, monkeypatch):
    """Its environment raises on one, and half of the evaluation's actions are random."""
    monkeypatch.syspath_prepend(EXAMPLES)
    settings = {"evaluation.epsilon": 0.5, "intrinsic.reward": "noveld"}
    run = a57.train("masked_actions:make", "fast,debug", tmp_path / "run", 300, overrides=settings)
    assert run.summary["status"] == "finished"
    assert run.summary["learner_updates"] > 0
    policy = run.load_policy()
    legal = np.arange(6) == 4
    assert policy.select_action({"observation": 5, "action_mask": legal}) == 4
    np.testing.assert_array_equal(np.isfinite(policy.q_values()), legal)
