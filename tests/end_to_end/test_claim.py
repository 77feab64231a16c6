"""The clearest short comparison in docs/claims.md, with two of its seeds. CI asks for it."""

import csv

import numpy as np
import pytest
import tomli
import tomli_w
from driving import AGENT57, OPTIMISED, REPOSITORY


@pytest.mark.claim
@pytest.mark.timeout(1500)
def test_split_networks_protect_arm_0_from_a_large_beta(shell):
    sweep = tomli.loads((REPOSITORY / "launch/claims/split.toml").read_text())
    (largest,) = (each for each in sweep["environments"] if each["label"] == "beta_10")
    sweep |= {"directory": "runs", "environments": [largest], "seeds": [0, 1]}
    (shell.folder / "sweep.toml").write_text(tomli_w.dumps(sweep))
    shell.start(AGENT57, "sweep", "sweep.toml", **OPTIMISED).expect_exit(0, seconds=1400)
    shell.start(AGENT57, "report", "runs", "--out", "scores.csv").expect_exit(0)
    rows = list(csv.DictReader((shell.folder / "scores.csv").read_text().splitlines()))
    split, one_network = (
        np.mean([float(row["score"]) for row in rows if row["group"] == group])
        for group in ("split", "one_network")
    )
    assert split > 0.6  # Single seeds range from 0.68 to 0.97.
    assert one_network < 0.3
