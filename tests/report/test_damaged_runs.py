import shutil
import sys
from pathlib import Path

import pytest
from fake_runs import Page, document_of, evaluation, report, results_of, write_run

from agent57_acme.errors import InputError
from agent57_acme.report import write_run_report

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "data/runs"
DAMAGES = {
    "empty": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "cut_at_a_line": lambda path: path.write_text("".join(path.read_text().splitlines(True)[:-1])),
    "overwritten": lambda path: path.write_bytes(b"\xff\0" * 8 + path.read_bytes()[16:]),
}
LOGS = ("metrics/training.jsonl", "metrics/evaluation.jsonl")


def finished_run(path, seed=0):
    rows = [evaluation(100, 1), evaluation(200, 2), evaluation(200, 3, final=True)]
    logs = {"evaluations": rows, "training": [{"env_steps": 100}, {"env_steps": 200}]}
    return write_run(path, "key_door", seed, evaluation=rows[-1], **logs)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["config.toml", "summary.json", *LOGS])
def test_a_damaged_file_is_named_and_what_is_whole_is_used(tmp_path, capsys, name, damage):
    finished_run(tmp_path / "whole")
    path = finished_run(tmp_path / "hurt", 1) / name
    DAMAGES[damage](path)
    results = {result.run.path.name: result for result in results_of(tmp_path)}
    assert f"{path} is damaged" in capsys.readouterr().err
    assert any(f"{path} is damaged" in text for text in document_of(tmp_path).warnings)
    assert (results["whole"].score, results["whole"].flags) == (3, {})
    if name == "config.toml":
        assert "hurt" not in results
    else:
        assert (results["hurt"].score, results["hurt"].flags["x"]) == (3, f"damaged {name}")


def test_a_run_without_its_settings_gets_no_report(tmp_path):
    (finished_run(tmp_path) / "config.toml").write_text("")
    with pytest.raises(InputError, match=r"config\.toml is damaged"):
        report(tmp_path)
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("name", LOGS)
def test_the_line_that_a_live_run_is_writing_is_no_damage(tmp_path, name):
    write_run(tmp_path, evaluations=[evaluation(100, 1)], status="running")
    with (tmp_path / name).open("a") as file:
        file.write('{"env_steps": 200, "sec')
    assert results_of(tmp_path)[0].run.damage == {}


def test_a_limit_on_the_steps_neither_hides_damage_nor_looks_like_it(tmp_path):
    finished_run(tmp_path)
    assert results_of(tmp_path, 150)[0].run.damage == {}
    DAMAGES["empty"](tmp_path / LOGS[1])
    assert list(results_of(tmp_path, 150)[0].flags) == ["n", "x"]


@pytest.mark.parametrize("name", ["format_1", "format_2_single", "format_2_local_mp"])
def test_the_runs_of_released_versions_are_whole(name, capsys):
    (result,) = results_of(RELEASED / name)
    assert (result.score, result.flags, capsys.readouterr().err) == (0, {}, "")


@pytest.mark.parametrize(("error", "shown"), [("No disk.", "No disk."), ("", "it recorded no")])
def test_a_run_that_failed_before_any_metrics_says_why(tmp_path, error, shown):
    shutil.rmtree(write_run(tmp_path / "a", status="failed", error=error) / "metrics")
    write_run_report(tmp_path / "a")
    assert f"The run failed: {shown}" in " ".join(Page(tmp_path / "a/report.html").text)
    finished_run(tmp_path / "b")
    assert document_of(tmp_path).warnings[0].startswith(f"The run in {tmp_path}/a failed: {shown}")


def test_code_that_a_run_names_is_not_imported(tmp_path, monkeypatch):
    settings = {
        "intrinsic.reward": "strangers_code:Reward",
        "network.torso": "strangers_code:Torso",
    }
    for seed, env in enumerate(("strangers_code:make", "gym:strangers_code:Room-v0")):
        run = write_run(
            tmp_path / str(seed), env, evaluations=[evaluation(9, 1)], settings=settings
        )
    (run / "strangers_code.py").write_text("")
    monkeypatch.syspath_prepend(run)
    monkeypatch.chdir(run)
    report(run)
    report(tmp_path, "--out", tmp_path / "scores.tex")
    assert "strangers_code" not in sys.modules
