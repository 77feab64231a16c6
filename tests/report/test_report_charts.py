import numpy as np
from fake_runs import charts_of, document_of, evaluation, tables_of, write_run

from agent57_acme.report.curves import POINTS, Curve, across_seeds, curve


def points(series):
    return list(zip(series.curve.x.tolist(), series.curve.y.tolist(), strict=True))


def test_a_run_is_drawn_against_frames_and_time_with_the_human_line(tmp_path):
    charts = charts_of(write_run(tmp_path, evaluations=[evaluation(6000, 3)]))
    frames, time = charts["Score against frames"], charts["Score against time"]
    assert points(frames.series[0]) == [(24_000, 3)]
    assert (time.x_label, points(time.series[0])) == ("Training time (minutes)", [(10, 3)])
    assert ("human", 14.6) in frames.levels


def test_arm_returns_are_weighted_by_their_episodes(tmp_path):
    rows = [
        {"env_steps": 1, "arm_episodes": [1, 0], "arm_returns": [8, None]},
        {"env_steps": 2, "arm_episodes": [3, 1], "arm_returns": [0, 5]},
        {"env_steps": 100, "arm_episodes": [0, 5], "arm_returns": [None, 11]},
    ]
    write_run(tmp_path, "random_coin", training=rows, settings={"arms.count": 2})
    charts = charts_of(tmp_path)
    assert points(charts["Arms chosen"].series[0]) == [(1.5, 80), (100, 0)]
    assert points(charts["Return of each arm"].series[0]) == [(1.5, 2)]
    table = tables_of(tmp_path)["Training episodes by arm"]
    assert table.rows[1] == ["1", "0.3", "0.99000", "60.0", "10.00", "100.0", "11.00"]


def test_only_arm_0_shows_a_beta_of_zero(tmp_path):
    rows = [{"env_steps": 1, "arm_episodes": [1] * 32, "arm_returns": [0] * 32}]
    write_run(tmp_path, "random_coin", training=rows, settings={"arms.beta_max": 0.01})
    shown = [row[1] for row in tables_of(tmp_path)["Training episodes by arm"].rows]
    assert shown[:2] == ["0", "8.842e-07"]  # 0.01 / (1 + exp(28 / 3))
    assert all(float(beta) > 0 for beta in shown[1:])


def test_info_and_plug_in_metrics_are_drawn_and_absent_ones_are_not(tmp_path):
    training = [{"env_steps": 1, "info/rooms": 2, "info/score_wraps": 0, "mine": 7, "loss": None}]
    rows = [
        evaluation(1, 0, info={"rooms": [3, None, 5]}),
        evaluation(2, 0, info={"rooms": [None]}),
    ]
    charts = charts_of(write_run(tmp_path, evaluations=rows, training=training))
    assert list(charts) == ["Score against frames", "Score against time", "rooms", "mine"]
    assert [points(series) for series in charts["rooms"].series] == [[(4, 4)], [(4, 2)]]


def test_a_band_covers_only_the_seeds_that_have_come_that_far():
    long = Curve(np.array([0.0, 20.0]), np.array([0.0, 20.0]))
    short = Curve(np.array([0.0, 10.0]), np.array([2.0, 4.0]))
    x, y, band = across_seeds([long, short])
    assert (x.tolist(), y.tolist()) == ([0, 10, 20], [1, 7, 20])
    np.testing.assert_array_equal(band, [[0, 4, 20], [2, 10, 20]])


def test_a_long_curve_is_averaged_without_its_gaps():
    x = np.arange(10 * POINTS, dtype=float)
    drawn = curve(x, np.where(x % 2, np.nan, 3 * x))
    assert len(drawn.x) == POINTS
    np.testing.assert_allclose(drawn.y, 3 * drawn.x)


def test_a_seed_that_stopped_at_its_target_stays_in_the_mean_at_its_last_value(tmp_path):
    def seed(number, scores, **summary):
        rows = [evaluation(steps, score) for steps, score in scores.items()]
        training = [{"env_steps": n, "episode_return": x, "loss": x} for n, x in scores.items()]
        training.append({"env_steps": max(scores) + 1})  # No episode ended in the last interval.
        path = tmp_path / str(number)
        write_run(path, "key_door", number, evaluations=rows, training=training, **summary)

    # So many evaluations that the last is drawn averaged with the failures before it.
    seed(0, {steps: 6 * (steps == 1000) for steps in range(1, 1001)}, stopped_by="target")
    seed(1, {1: 0, 4000: 0}, stopped_by="steps")
    seed(2, {1: 9, 500: 9}, status="running")
    sections = {section.title: section for section in document_of(tmp_path).sections}
    for title in ("Evaluation score", "Training return"):
        x, y, (low, high) = sections[title].charts[0].series[0].curve
        late = x > 1100
        assert (set(y[late]), set(low[late]), set(high[late])) == ({3}, {0}, {6})
        assert "keeps its last value" in sections[title].note
    assert charts_of(tmp_path)["Q loss"].series[0].curve.y[-1] == 0


def test_a_seed_whose_rows_end_first_does_not_leave_the_mean_to_those_at_their_target(tmp_path):
    solved = [evaluation(1, 0), evaluation(100, 6)]
    write_run(tmp_path / "a", "key_door", 0, evaluations=solved, stopped_by="target")
    for seed, last_within in ((1, 800), (2, 1000)):
        rows = [evaluation(steps, 0) for steps in (1, last_within, 2000)]
        write_run(tmp_path / str(seed), "key_door", seed, evaluations=rows)
    x, y, _ = document_of(tmp_path, 1000).sections[0].charts[0].series[0].curve
    assert set(y[x > 100]) == {2}
