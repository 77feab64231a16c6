import math

import numpy as np
from fake_runs import evaluation, lines

from agent57_acme.report.rows import read_evaluations, read_training


def pairs(rows, key):
    return [(row["env_steps"], row[key]) for row in rows]


def test_later_rows_win_after_a_resume(tmp_path):
    path = tmp_path / "rows.jsonl"
    first = [evaluation(steps, 1) for steps in (10, 20, 30, 40)]
    path.write_text(lines(first + [evaluation(steps, 2) for steps in (20, 35)]))
    expected = [(10, 1), (20, 2), (35, 2)]
    rows, _, _, repeated = read_training(path, 100, math.inf)
    assert pairs(rows, "mean") == expected
    assert repeated == [(20, 40)]
    assert pairs(read_evaluations(path, 100, math.inf).rows, "mean") == expected
    assert pairs(read_evaluations(path, 100, 30).rows, "mean") == expected[:2]


def test_torn_and_foreign_lines_are_skipped_and_a_row_written_onto_one_is_kept(tmp_path):
    path = tmp_path / "rows.jsonl"
    text = lines([evaluation(100, 1)]) + '{"env_steps": 2\n[1]\n\n{"env_steps": 900, "sec'
    text += lines([evaluation(200, 2)]) + '{"env_steps": 300, "mean": 3, "info": {"a": [1]}'
    path.write_bytes(b"\x00\xff\n" + text.encode())
    assert pairs(read_training(path, 100, math.inf).rows, "mean") == [(100, 1), (200, 2)]
    assert pairs(read_evaluations(path, 100, math.inf).rows, "mean") == [(100, 1), (200, 2)]


def test_a_row_without_new_steps_keeps_the_episodes_before_it(tmp_path):
    path = tmp_path / "rows.jsonl"
    rows = [{"env_steps": 5, "episode_return": 3, "loss": 1}, {"env_steps": 5, "loss": 2}]
    path.write_text(lines(rows))
    assert read_training(path, 100, math.inf).rows == [rows[0] | {"loss": 2}]


def test_several_evaluators_out_of_order_are_not_taken_for_a_resume(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text(lines(evaluation(steps, 0) for steps in (20, 10, 50, 45)))

    def steps(repeated):
        return [row["env_steps"] for row in read_evaluations(path, 100, math.inf, repeated).rows]

    assert steps([]) == [10, 20, 45, 50]
    assert steps([(40, 55)]) == [10, 20, 45]


def test_a_long_file_is_sampled_evenly_from_its_first_row_to_its_last(tmp_path):
    path = tmp_path / "rows.jsonl"
    order = [*range(1, 3001), *range(2001, 4001)]
    path.write_text(lines({"env_steps": i, "padding": "x" * 1000} for i in order))
    for limit in (math.inf, 400):
        steps = [row["env_steps"] for row in read_training(path, 50, limit).rows]
        last = min(limit, 4000)
        assert (steps[0], len(steps) < 100) == (1, True)
        assert 0.97 * last <= steps[-1] <= last
        assert 0 < np.diff(steps).min() <= np.diff(steps).max() < last / 15


def test_thinning_keeps_exactly_the_evaluation_that_is_scored(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text(lines(evaluation(10 * i, i) for i in range(5000)))
    rows = read_evaluations(path, 20, 12_345).rows
    assert len(rows) <= 21
    assert pairs(rows, "mean")[-1] == (12_340, 1234)
