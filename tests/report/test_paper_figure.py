import csv
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
import scipy.stats
from fake_runs import evaluation, report, results_of, write_run
from PIL import Image

from agent57_acme.errors import InputError
from agent57_acme.evaluation.scores import mean_interval
from agent57_acme.report.figure import curve_rows, figure_lines

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
AWKWARD = "_=$\\oops{$ <b>"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Seeds 0, 1 and 2 end with scores of 1, 2 and 3, and losses of 10, 20 and 30."""
    folder = tmp_path_factory.mktemp("sweep")
    for seed in range(3):
        rows = [evaluation(100, 0), evaluation(200, seed + 1, info={"rooms": [seed, seed + 2]})]
        training = [{"env_steps": 200, "loss": 10 * (seed + 1), "episode_length": 5}]
        logs = {"evaluations": rows, "training": training}
        write_run(folder / f"ours{seed}", "key_door", seed, names={"variant": "ours"}, **logs)
    rows = [evaluation(100, 0), evaluation(200, 1)]
    write_run(folder / "other", "key_door", evaluations=rows, names={"variant": AWKWARD})
    return folder


def points(folder, metric="score", at_steps=None):
    return curve_rows(figure_lines(results_of(folder, at_steps), metric), metric)


def test_the_interval_is_students_over_the_seeds_that_have_a_value():
    values = np.array([[1, 4, 7], [2, np.nan, np.nan], [6, 5, np.nan]])
    low, high = mean_interval(values)
    for place, seeds in enumerate(([1, 2, 6], [4, 5])):
        expected = scipy.stats.ttest_1samp(seeds, 0).confidence_interval(0.95)
        assert (low[place], high[place]) == pytest.approx(expected)
    assert np.isnan([low[2], high[2]]).all()


def test_a_png_is_a_column_wide_and_its_curves_lie_beside_it(sweep, tmp_path, capsys):
    (tmp_path / "score.csv").write_text("A table of scores.")
    report(sweep, "--out", tmp_path / "score.png")
    assert Image.open(tmp_path / "score.png").width == 3.25 * 300
    assert (tmp_path / "score.csv").read_text() == "A table of scores."
    with (tmp_path / "score.curves.csv").open() as file:
        rows = {(row["group"], float(row["env_steps"])): row for row in csv.DictReader(file)}
    # 1, 2 and 3 have a standard deviation of 1, and t is 4.303 at 2 degrees of freedom.
    ours = [float(rows["ours", 200][key]) for key in ("mean", "low", "high", "seeds")]
    assert ours == pytest.approx([2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5, 3], abs=1e-3)
    assert [rows[AWKWARD, 200][key] for key in ("mean", "low", "seeds")] == ["1.0", "", "1"]
    assert "One seed gives no interval (1 curve)" in capsys.readouterr().err


def test_an_svg_has_the_width_asked_for_and_says_which_runs_lack_the_metric(
    sweep, tmp_path, capsys
):
    report(sweep, "--out", tmp_path / "loss.svg", "--metric", "loss", "--width", 5)
    assert ElementTree.parse(tmp_path / "loss.svg").getroot().get("width") == "360pt"
    assert "leaves out 1 run without 'loss'" in capsys.readouterr().err


def test_a_pdf_figure_is_one_small_page_that_keeps_names_as_text(sweep, tmp_path):
    report(sweep, "--out", tmp_path / "score.pdf", "--figure")
    (page,) = pypdf.PdfReader(tmp_path / "score.pdf").pages
    assert page.mediabox.width == 3.25 * 72
    assert all(text in page.extract_text() for text in (AWKWARD, "ours", "Evaluation return"))


@pytest.mark.parametrize(
    ("metric", "at_steps", "last"),
    [
        ("loss", None, (200, 20)),
        ("evaluation/info/rooms", None, (200, 2)),
        ("score", 150, (100, 0)),
    ],
)
def test_any_metric_is_drawn_up_to_any_step(sweep, metric, at_steps, last):
    row = points(sweep, metric, at_steps)[-1]
    assert (row["env_steps"], row["mean"]) == last


def test_an_unknown_metric_is_refused_before_anything_is_written(sweep, tmp_path):
    with pytest.raises(InputError, match=r"No run has logged 'los'.*'loss'.*takes .*score"):
        report(sweep, "--out", tmp_path / "new/x.png", "--metric", "los")
    assert not list(tmp_path.iterdir())


def test_a_variant_keeps_its_name_where_environments_have_settings_of_their_own(tmp_path):
    for env, batch in (("pong", 8), ("key_door", 16)):
        settings, names = {"learner.batch_size": batch}, {"variant": "ours"}
        write_run(
            tmp_path / env, env, evaluations=[evaluation(9, 1)], settings=settings, names=names
        )
    found = [(row["group"], row["env_steps"], row["frames"]) for row in points(tmp_path)]
    assert found == [("ours", 9, None), ("ours", 9, 36)]


def test_a_seed_at_its_target_stays_in_the_figure_and_an_unfinished_one_leaves_it(tmp_path):
    ends = [(100, 6, {"stopped_by": "target"}), (400, 0, {}), (200, 3, {"status": "running"})]
    for seed, (steps, score, summary) in enumerate(ends):
        rows = [evaluation(1, 0), evaluation(steps, score)]
        write_run(tmp_path / str(seed), "key_door", seed, evaluations=rows, **summary)
    found = [(row["env_steps"], row["mean"], row["seeds"]) for row in points(tmp_path)]
    assert found[-2:] == [(200, 3, 3), (400, 3, 2)]


def test_the_example_draws_two_figures_and_prints_the_last_interval(
    sweep, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "argv", ["paper_figure.py", str(sweep), str(tmp_path)])
    runpy.run_path(str(REPOSITORY / "docs/examples/paper_figure.py"))
    assert "key_door, ours: 2 (-0.484 to 4.48), seeds: 3" in capsys.readouterr().out
    assert {"score.pdf", "length.png"} <= {path.name for path in tmp_path.iterdir()}
