"""The builder under Acme's own layouts, each in a new interpreter."""

import json

from driving import EXAMPLES, USER_CODE, needs_stack

pytestmark = needs_stack


def episodes_by_actor(shell):
    """Returns the arm, the ε and the size of the bandit's history at the start of each episode."""
    texts = [path.read_text() for path in shell.folder.glob("actor-*.jsonl")]
    return [[json.loads(line) for line in text.split("\n")[:-1]] for text in texts]


def test_priorities_update_under_the_local_layout_with_prefetching(shell):
    command = shell.python(USER_CODE / "acme_probe.py", "local").expect_exit(0)
    assert (shell.folder / "priority_updated").exists()
    assert not command.living()


def test_under_the_distributed_layout_actors_differ_and_priorities_update(shell):
    command = shell.python(USER_CODE / "acme_probe.py", "distributed")

    def has_run():
        assert "Traceback" not in command.stdout + command.stderr, command.transcript()
        played = [len(episodes) > 20 for episodes in episodes_by_actor(shell)]
        evaluated = "[Evaluator]" in command.stdout + command.stderr
        return played == [True, True] and evaluated and (shell.folder / "priority_updated").exists()

    command.wait_until(has_run)
    first, second = (episodes[:20] for episodes in episodes_by_actor(shell))
    assert [epsilon for _, epsilon, _ in first] != [epsilon for _, epsilon, _ in second]
    assert [remembered for _, _, remembered in first] == list(range(20))

    def counts():
        lines = (shell.folder / "limiter.jsonl").read_text().split("\n")[:-1]
        return list(map(json.loads, lines))

    command.wait_until(lambda: counts()[-1][0] > 300)
    # Past the first 16 sequences each is sampled once, give or take two batches of 4.
    assert max(abs(inserted - 16 - sampled) for inserted, sampled in counts()) <= 8


def test_the_local_layout_example_continues_from_acmes_checkpoint(shell):
    def updates():
        command = shell.python(EXAMPLES / "local_layout.py", "debug", 400).expect_exit(0)
        return int(command.stdout.split()[-2])

    # 400 steps are 100 blocks of 4. Past the first 16, 4 blocks pay for an update.
    assert 15 < updates() < 25
    assert 30 < updates() < 50
