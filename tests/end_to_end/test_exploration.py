import pytest
from driving import OPTIMISED

# The goal is 25 moves away, and neither it nor the key is in a corner.
TASK = ("--env", "key_door", "--launch", "single", "--set", "evaluation.share=0.2")
ROOMS = "env.options={side=8,inset=2,max_steps=60}"


@pytest.mark.claim
def test_fast_solves_a_sparse_task_that_r2d2_does_not_in_as_many_steps(make_shell):
    def summary(algorithm, steps):
        goal = ("run.target_return=0.9", "run.target_streak=1")
        with make_shell() as shell:
            options = ("--config", f"{algorithm},small", "--steps", steps)
            shell.train(*options, *TASK, ROOMS, *goal, **OPTIMISED).expect_exit(0)
            return shell.run.summary

    fast = summary("fast", 150_000)
    assert fast["eval_return"] > 0.9
    assert summary("r2d2", fast["env_steps"])["eval_return"] < 0.1
