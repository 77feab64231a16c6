"""Code that a run names is imported only for its owner, and a sweep notices when it changes."""

import importlib.metadata
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import debug_config, debug_networks

import agent57_acme as a57
from agent57_acme.algorithm.learning import learner_shapes
from agent57_acme.config import loading
from agent57_acme.errors import InputError
from agent57_acme.evaluation.evaluate import EvaluationRequest as Evaluation
from agent57_acme.evaluation.evaluate import evaluate
from agent57_acme.runs.checkpoints import Progress
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.user_code import code_digests
from agent57_acme.sweep import checks, grid
from agent57_acme.sweep.file import load_sweep
from agent57_acme.sweep.process import write_settings
from agent57_acme.system import machine
from agent57_acme.training.request import Request, continued_settings

pytestmark = pytest.mark.slow

PLUG_IN = "import plug_in_helper\nraise SystemExit('The plug-in was imported.')\n"
NAMES = [
    ("env.name", "plug_in:make"),
    ("env.name", "gym:plug_in:Room-v0"),
    ("intrinsic.reward", "plug_in:Bonus"),
    ("network.torso", "plug_in:Torso"),
]


@pytest.fixture(autouse=True)
def project(quick_training, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    Path("plug_in.py").write_text(PLUG_IN)
    Path("plug_in_helper.py").write_text("SCALE = 1\n")


@pytest.fixture(scope="module")
def state():
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), learner_shapes(debug_networks()))


def save_run(path, config, state):
    directory = RunDirectory(path)
    directory.claim(config, debug_networks().spec)
    directory.checkpoints.save(state, Progress(2000), {}, keep=1)
    directory.update_summary(status="finished", stopped_by="steps", env_steps=2000)
    directory.release()
    return directory


def uses(run, **trust):
    """Every way in which a run's settings get used."""
    return [
        lambda: evaluate(Evaluation(run, 1, **trust)),
        lambda: a57.train(run_dir=run, steps=3000, **trust),
        lambda: a57.train(config=run / "config.toml", run_dir=run, steps=3000, **trust),
        lambda: a57.train(config=run / "config.toml", run_dir="new", **trust),
        lambda: a57.train(init_from=run, **trust),
    ]


@pytest.mark.parametrize(("setting", "name"), NAMES)
def test_only_the_owner_or_one_who_trusts_a_run_imports_its_code(state, monkeypatch, setting, name):
    run = save_run("run", debug_config(overrides={setting: name}), state).path
    run = run.rename(run.with_name("moved"))
    with pytest.raises(SystemExit):
        evaluate(Evaluation(run, 1))
    monkeypatch.setenv("XDG_STATE_HOME", "another_user")
    for use in uses(run) + [lambda: a57.load_policy(run)] * (setting != "env.name"):
        with pytest.raises(InputError, match=f"{name}.*--trust-code"):
            use()
    for use in uses(run, trust_code=True):
        with pytest.raises(SystemExit):
            use()
    continued_settings(Request("", {setting: name}), RunDirectory(run))  # The user names it.


def test_a_signature_does_not_cover_other_code_or_code_inside_the_run(state, monkeypatch):
    run = save_run("run", debug_config(overrides={"intrinsic.reward": "own:Bonus"}), state).path
    (run / "own.py").write_text(PLUG_IN)
    monkeypatch.chdir(run)
    with pytest.raises(InputError, match="trust_code=True"):
        a57.load_policy(run)
    monkeypatch.chdir(run.parent)
    settings = run / "config.toml"
    settings.write_text(settings.read_text().replace("own:Bonus", "plug_in:Bonus"))
    with pytest.raises(InputError, match="trust_code=True"):
        a57.load_policy(run)


@pytest.fixture
def sweep(state, monkeypatch):
    """Returns a function that lists the pending runs of a sweep whose one run has finished."""
    monkeypatch.setattr(checks, "call_in_child", lambda *_: None)  # JAX has threads by now.

    def expand(presets="debug", settings="intrinsic.reward = 'plug_in:Bonus'"):
        text = f"directory = 'out'\nenvironments = 'random_coin'\npresets = '{presets}'\n"
        Path("sweep.toml").write_text(f"{text}[settings]\n{settings}")
        return grid.expand(load_sweep("sweep.toml"))

    (run,) = expand()
    write_settings(run)
    save_run(run.path, run.config, state)
    return lambda allow=False, **keys: checks.select_pending(expand(**keys), False, allow)


@pytest.mark.parametrize("module", ["plug_in", "plug_in_helper"])
def test_a_sweep_says_that_a_plug_in_or_its_helper_has_changed(sweep, capsys, module):
    assert sweep() == []
    with open(f"{module}.py", "a") as file:
        file.write("SCALE = 2\n")
    with pytest.raises(InputError, match=f"The code of {module} has changed since 1 of these runs"):
        sweep()
    assert sweep(allow=True) == []
    assert f"The code of {module} has changed" in capsys.readouterr().out


def test_a_sweeps_runs_outlast_a_change_to_a_preset_but_not_to_the_sweep(
    sweep, monkeypatch, capsys
):
    read, wider = loading._read, {"network.head_width": 12}
    monkeypatch.setattr(
        loading, "_read", lambda name: read(name) | (wider if name == "debug" else {})
    )
    (run,) = sweep(settings="intrinsic.reward = 'plug_in:Bonus'\nrun.steps = 3000")
    assert (run.config.network.head_width, run.config.run.steps) == (16, 3000)
    assert "presets have changed: network.head_width." in capsys.readouterr().out
    for edit in ({"presets": "ngu,debug"}, {"settings": ""}):
        with pytest.raises(InputError, match="finished with other settings"):
            sweep(**edit)


@pytest.mark.parametrize("option", ["--cluster=x", "--arr=0-3", "--no-req", "--sig=INT", "--help"])
def test_a_reserved_sbatch_option_is_refused_however_it_is_shortened(option):
    text = "directory = 'out'\nenvironments = 'pong'\nslurm.options = ['{}']"
    Path("sweep.toml").write_text(text.format(option))
    with pytest.raises(InputError, match="would break"):
        load_sweep("sweep.toml")
    Path("sweep.toml").write_text(text.format("--cluster-constraint=x"))
    assert load_sweep("sweep.toml").slurm.options == ["--cluster-constraint=x"]


def test_the_search_for_a_gpu_imports_nothing_from_the_present_directory(tmp_path, monkeypatch):
    (tmp_path / "jax.py").write_text("open('imported', 'w')")
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: ["cuda"])
    assert machine.count_gpus_elsewhere() == 0
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize("folder", ["site-packages", "dist-packages"])
def test_a_library_is_not_the_users_code_wherever_it_is_installed(tmp_path, folder):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "library.py").touch()
    sys.path.append(str(tmp_path / folder))
    Path("plug_in_helper.py").write_text("import json, library, jax")
    digests = code_digests(debug_config(overrides={"intrinsic.reward": "plug_in:Bonus"}))
    assert set(digests) == {"plug_in", "plug_in_helper"}
