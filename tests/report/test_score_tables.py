import numpy as np
import pytest
import scipy.stats
from fake_runs import evaluation, results_of, tables_of, write_run

from agent57_acme.environments.atari.games import published_scores
from agent57_acme.report.aggregates import aggregate, interquartile_mean, intervals


def column(table, label):
    return {row[0]: row[table.header.index(label)] for row in table.rows}


def test_the_published_scores_give_the_papers_table(tmp_path):
    for game, scores in published_scores().items():
        write_run(tmp_path / game, game, evaluations=[evaluation(100, scores.agent57)])
    table = tables_of(tmp_path)["Human-normalised scores over all 57 games"]
    paper = {
        "Capped mean (%)": "100.00",
        "Mean (%)": "4766.25",
        "Median (%)": "1933.49",
        "5th percentile (%)": "116.67",
        "Games above human": "57",
    }
    assert paper.items() <= column(table, "agent57").items()
    assert paper.items() <= column(table, "Agent57 (published)").items()


def test_every_game_has_the_same_weight_however_many_seeds_it_has():
    result = aggregate([np.array([-1.0]), np.array([0.0, 1.0]), np.array([2.0, 3.0, 4.0])])
    # The games' means are -1, 0.5 and 3; capped, 0, 0.5 and 1.
    assert result["Capped mean"] == pytest.approx(50)
    assert result["Mean"] == pytest.approx(250 / 3)
    assert result["Median"] == pytest.approx(50)
    assert result["Games above human"] == 1
    # Between the quartiles lie 1/12 of the weight on -1, 1/6 each on 0 and 1, and 1/12 on 2.
    assert result["IQM"] == pytest.approx(100 * 2 * (-1 / 12 + 1 / 6 + 2 / 12))


def test_the_iqm_is_the_trimmed_mean_where_the_quartiles_fall_between_values():
    values = np.random.default_rng(0).normal(size=(3, 12))
    expected = scipy.stats.trim_mean(values, 0.25, axis=1)
    np.testing.assert_allclose(interquartile_mean(values, np.ones(12)), expected)


def test_the_bootstrap_redraws_seeds_and_never_games():
    # The first game's mean is 0, 0.5 or 1, each at least a quarter of the time; the second's is 3.
    bounds = intervals([np.array([0.0, 1.0]), np.array([3.0, 3.0])])
    np.testing.assert_allclose(bounds["Mean"], [150, 200])
    assert intervals([np.array([0.0]), np.array([3.0])]) == {}


def test_a_table_over_fewer_games_says_so_and_compares_like_with_like(tmp_path):
    # Freeway runs from 0 to 29.6 for a human, and Venture from 0 to 1187.5.
    write_run(tmp_path / "a", "freeway", evaluations=[evaluation(9, 14.8)])
    write_run(tmp_path / "b", "venture", evaluations=[evaluation(9, 2375)])
    write_run(tmp_path / "c", "freeway", evaluations=[evaluation(9, 7.4)], presets="r2d2")
    write_run(tmp_path / "d", "venture", presets="r2d2")
    tables = tables_of(tmp_path)
    two, one = (tables[f"Human-normalised scores over {n} of 57 games"] for n in (2, 1))
    assert "r2d2" not in " ".join(two.header).replace("R2D2", "")
    assert column(two, "agent57")["Mean (%)"] == "125.00"
    assert "Only 1 of the 57 games (freeway)" in one.notes[0]
    means = [column(one, name)["Mean (%)"] for name in ("agent57", "r2d2", "Agent57 (published)")]
    assert means == ["50.00", "25.00", "110.10"]  # 32.59 / 29.6


def test_unfinished_cut_short_and_wrapped_seeds_are_flagged_in_every_table(tmp_path):
    wrapped = evaluation(9, 4, info={"score_wraps": [None, 1]})
    write_run(tmp_path / "a", "asterix", 0, evaluations=[evaluation(9, 1)], status="running")
    write_run(tmp_path / "b", "asterix", 1, evaluations=[evaluation(9, 1, cut_short=2)])
    write_run(tmp_path / "c", "asterix", 2, evaluations=[wrapped])
    write_run(tmp_path / "d", "asterix", 3)
    tables = tables_of(tmp_path)
    assert [row[-1] for row in tables["Score of each seed"].rows] == [
        "unfinished at 9 steps (status running)",
        "2 of its episodes cut short",
        "score wrapped in 1 of its episodes",
        "no evaluation",
    ]
    assert tables["Raw scores on 1 game"].rows[0][1] == "2.00 ± 1.73 (3) [u,c,w,n]"
    assert tables["Human-normalised scores over 1 of 57 games"].header[1] == "agent57 [u,c,w,n]"


def test_at_steps_scores_the_last_evaluation_by_then(tmp_path):
    rows = [evaluation(900, 1), evaluation(1016, 2)]
    write_run(tmp_path / "a", seed=0, evaluations=rows, status="interrupted")
    write_run(tmp_path / "b", seed=1, evaluations=rows, settings={"run.steps": 1000})
    write_run(tmp_path / "c", seed=2, evaluations=rows[:1])
    results = results_of(tmp_path, 1000)
    assert [result.score for result in results] == [1, 2, 1]  # The second ran over its budget.
    assert [list(result.flags) for result in results] == [[], [], ["u"]]


def test_notes_tell_of_unequal_training_and_another_protocol(tmp_path):
    sticky = {"env.sticky_actions": 0.25}
    for seed, steps in enumerate((100, 5000)):
        write_run(
            tmp_path / f"{seed}", seed=seed, evaluations=[evaluation(steps, 1)], settings=sticky
        )
    notes = " ".join(tables_of(tmp_path)["Raw scores on 1 game"].notes)
    assert "100 to 5,000 steps" in notes
    assert "env.sticky_actions=0.25" in notes


def test_other_environments_get_raw_scores_alone(tmp_path):
    for seed in (0, 1):
        write_run(tmp_path / f"{seed}", "gym:CartPole-v1", seed, evaluations=[evaluation(9, seed)])
    tables = tables_of(tmp_path)
    assert list(tables) == ["Raw scores on 1 environment", "Score of each seed"]
    assert tables["Score of each seed"].rows[1][2:] == ["1", "9", "2", "1.00", ""]


@pytest.mark.parametrize(
    ("status", "at_steps", "marks"),
    [
        ("finished", None, ["t"]),
        ("finished", 1000, ["t"]),
        ("finished", 200, []),  # It was still training then.
        ("running", 1000, ["u"]),  # Resumed, with the reason for its earlier stop still on file.
    ],
)
def test_a_stop_at_the_target_is_flagged_and_is_not_unfinished(tmp_path, status, at_steps, marks):
    rows = [evaluation(100, 0), evaluation(300, 1)]
    write_run(tmp_path, evaluations=rows, status=status, stopped_by="target")
    assert list(results_of(tmp_path, at_steps)[0].flags) == marks


def test_another_epsilon_or_action_set_departs_from_the_protocol(tmp_path):
    settings = {"evaluation.epsilon": 0.0, "env.full_action_set": False}
    write_run(tmp_path, evaluations=[evaluation(100, 1)], settings=settings)
    note = tables_of(tmp_path)["Raw scores on 1 game"].notes[-1]
    assert note.endswith("protocol: env.full_action_set=False, evaluation.epsilon=0.0.")


def test_a_score_that_rounds_to_zero_has_no_sign(tmp_path):
    write_run(tmp_path, evaluations=[evaluation(100, -0.001)])
    assert tables_of(tmp_path)["Raw scores on 1 game"].rows[0][1] == "0.00 (1)"
