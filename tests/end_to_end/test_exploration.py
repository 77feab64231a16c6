import json

import pytest
from driving import AGENT57, OPTIMISED


@pytest.mark.parametrize(("algorithm", "is_solved"), [("fast", True), ("r2d2", False)])
def test_fast_solves_a_sparse_task_that_r2d2_does_not(shell, algorithm, is_solved):
    # The goal is 25 moves away, and neither it nor the key is in a corner.
    task = ["--env", "key_door", "--config", f"{algorithm},small", "--steps", "36000"]
    settings = ["env.options={side=8,inset=2,max_steps=60}", "evaluation.evaluators=0"]
    arguments = [*task, "--launch", "single", "--run-dir", "run", "--set", *settings]
    shell.start(AGENT57, "train", *arguments, **OPTIMISED).expect_exit(0, seconds=280)
    score = json.loads((shell.folder / "run/summary.json").read_text())["eval_return"]
    assert score > 0.9 if is_solved else score < 0.1
