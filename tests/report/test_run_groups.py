from fake_runs import results_of, write_run


def labels(folder, field="group"):
    return {result.run.path.name: getattr(result, field) for result in results_of(folder)}


def test_seeds_games_and_bookkeeping_do_not_split_a_group(tmp_path):
    bookkeeping = {"run.steps": 5, "run.launch": "single", "run.log_seconds": 1.0, "actor.count": 3}
    write_run(tmp_path / "a", presets="ngu,small")
    write_run(tmp_path / "b", "skiing", 1, presets="ngu,small", settings=bookkeeping)
    write_run(tmp_path / "deep/er/c", presets="r2d2,small")
    assert labels(tmp_path) == {"a": "ngu,small", "b": "ngu,small", "c": "r2d2,small"}


def test_labels_name_only_enough_settings_to_tell_groups_apart(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", settings={"learner.batch_size": 8, "actor.epsilon": 0.1})
    assert labels(tmp_path) == {"a": "actor.epsilon=0.4", "b": "actor.epsilon=0.1"}


def test_a_sweeps_names_are_used_but_never_pool_different_settings(tmp_path):
    names = {"variant": "ours", "environment": "Coin"}
    write_run(tmp_path / "a", "random_coin", names=names)
    write_run(tmp_path / "b", "random_coin", 1, names=names, settings={"learner.batch_size": 8})
    write_run(tmp_path / "c", "random_coin", names=names | {"variant": "same"})
    assert labels(tmp_path) == {
        "a": "ours (batch_size=64)",
        "b": "ours (batch_size=8)",
        "c": "same",
    }
    assert set(labels(tmp_path, "environment").values()) == {"Coin"}


def test_an_environments_options_make_another_environment(tmp_path):
    write_run(tmp_path / "a", "random_coin")
    write_run(tmp_path / "b", "random_coin", settings={"env.options.size": 5})
    expected = {"a": "random_coin (size=default)", "b": "random_coin (size=5)"}
    assert labels(tmp_path, "environment") == expected
    assert set(labels(tmp_path).values()) == {"agent57"}


def test_a_linked_run_counts_once_and_a_repeated_seed_is_flagged(tmp_path):
    (tmp_path / "link").symlink_to(write_run(tmp_path / "a"))
    (tmp_path / "loop").symlink_to(tmp_path)
    write_run(tmp_path / "b")
    assert [result.flags["d"] for result in results_of(tmp_path)] == ["2 runs have this seed"] * 2


def test_ablations_are_named_by_what_each_changes(tmp_path):
    write_run(tmp_path / "a")
    changes = {"b": "learner.batch_size", "c": "learner.target_period", "d": "bandit.window"}
    for name, setting in changes.items():
        write_run(tmp_path / name, settings={setting: 40})
    expected = {"a": "base", "b": "batch_size=40", "c": "target_period=40", "d": "bandit.window=40"}
    assert labels(tmp_path) == expected
