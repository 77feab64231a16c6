"""`agent57 sweep` on this machine."""

import json
import os
import signal

import psutil
import pytest
from driving import AGENT57, Run, contents

from agent57_acme.system.machine import available_cores

SWEEP = """
directory = "out"
environments = [{environments}]
presets = "debug"
parallel = {parallel}
settings.run = {{steps = {steps}, launch = "single"}}
variants.plain.presets = "r2d2"
"""
TWO_ROOMS = """
    {name = "random_coin", label = "small", settings.env.options.side = 5},
    {name = "random_coin", label = "large"},
"""
BROKEN_ROOM = '{name = "fragile_room:make", label = "broken", settings.run.steps = 1e6}'


def sweep(shell, environments, *options, steps=100, parallel=1):
    text = SWEEP.format(environments=environments, steps=steps, parallel=parallel)
    (shell.folder / "sweep.toml").write_text(text)
    return shell.start(AGENT57, "sweep", "sweep.toml", *options)


def run_of(shell, label):
    return Run(shell.folder / "out/plain" / label / "seed0")


def test_a_failure_stops_no_other_run_and_a_finished_run_is_skipped(shell):
    command = sweep(shell, f'{BROKEN_ROOM}, "random_coin"').expect_exit(1)
    assert f"{run_of(shell, 'broken').path}.log" in command.stderr
    assert "the floor gave way" in command.stderr
    assert "random_coin" not in command.stderr
    assert run_of(shell, "random_coin").summary["status"] == "finished"

    before = contents(shell.folder / "out")
    assert "1 finished, 0 to resume, 0 new" in sweep(shell, '"random_coin"').expect_exit(0).stdout
    assert contents(shell.folder / "out") == before


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_runs_share_the_cores_save_on_sigterm_and_resume(shell):
    runs = {label: run_of(shell, label) for label in ("small", "large")}
    command = sweep(shell, TWO_ROOMS, steps=1e9, parallel=2)
    for label, run in runs.items():
        command.wait_for_update(run).wait_until((run.path / "variant.json").exists)
        written = json.loads((run.path / "variant.json").read_text())
        assert written == {"variant": "plain", "environment": label}
    children = psutil.Process(command.process.pid).children()
    first, second = (set(p.cpu_affinity()) for p in children if "train" in p.cmdline())
    assert len(first | second) == available_cores()
    assert first.isdisjoint(second) or available_cores() == 1

    command.process.send_signal(signal.SIGTERM)
    command.expect_exit(143, seconds=60)
    assert not command.living()
    assert [run.summary["status"] for run in runs.values()] == ["interrupted"] * 2

    saved = {label: run.summary["env_steps"] for label, run in runs.items()}
    sweep(shell, TWO_ROOMS, steps=max(saved.values()) + 100, parallel=2).expect_exit(0)
    for label, run in runs.items():
        assert f"Resuming at {saved[label]:,} steps" in run.path.with_suffix(".log").read_text()
        assert run.summary["status"] == "finished"


def test_a_bad_option_in_the_last_run_stops_the_sweep_before_the_first(shell):
    rooms = TWO_ROOMS + '{name = "random_coin", settings.env.options.sides = 5}'
    sweep(shell, rooms).expect_refusal("Variant 'plain' on 'random_coin'", "sides")
    assert not (shell.folder / "out").exists()


def test_a_dry_run_lists_the_runs_and_writes_nothing(shell):
    listing = sweep(shell, TWO_ROOMS, "--dry-run").expect_exit(0).stdout
    assert str(run_of(shell, "small").path) in listing
    assert str(run_of(shell, "large").path) in listing
    assert not (shell.folder / "out").exists()
