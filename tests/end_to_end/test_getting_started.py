"""The first page of the docs, with its code and commands as they are printed."""

import re
import shlex

import pytest
from driving import AGENT57, OPTIMISED, REPOSITORY, Run


@pytest.mark.claim
def test_it_leads_to_a_policy_that_opens_the_lock(shell):
    page = (REPOSITORY / "docs/getting-started.md").read_text()
    environment, use = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    train, evaluate = map(shlex.split, re.findall(r"^agent57 (.*)", page, re.MULTILINE))
    (shell.folder / "lock.py").write_text(environment)
    (shell.folder / "use.py").write_text(use)
    shell.start(AGENT57, *train, **OPTIMISED).expect_exit(0, seconds=400)
    assert Run(shell.folder / "runs/lock").summary["stopped_by"] == "target"
    output = shell.start(AGENT57, *evaluate).expect_exit(0).stdout
    assert float(re.findall(r"Mean +([\d.]+)", output)[0]) > 0.9
    assert shell.python("use.py").expect_exit(0).stdout == "Reward 1.0\n"
