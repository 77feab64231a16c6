"""Reduces the sweeps in launch/claims to one row for each run.

    python -m benchmarks.claims runs/claims > benchmarks/results/claims.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np

from agent57_acme.runs.directory import RunDirectory
from benchmarks.runs import Row, read_rows


def summarise(folder: Path) -> Row:
    """Training figures cover the run's second half. Exploring arms are the upper half."""
    summary = RunDirectory(folder).read_summary()
    rows = read_rows(folder, "training")
    late = [r for r in rows if "arm_episodes" in r and r["env_steps"] > summary["env_steps"] / 2]
    episodes = np.array([row["arm_episodes"] for row in late])
    coverage = summary["evaluation"].get("info", {}).get("coverage")
    figures = {
        "final_return": summary["eval_return"],
        "coverage": coverage and np.mean(coverage),
        "training_return": np.average([r["episode_return"] for r in late], None, episodes.sum(1)),
        "exploring_share": episodes[:, episodes.shape[1] // 2 :].sum() / episodes.sum(),
    }
    return {
        **dict(zip(("claim", "variant", "task", "seed"), folder.parts[-4:], strict=True)),
        "env_steps": summary["env_steps"],
        **{name: "" if x is None else round(float(x), 3) for name, x in figures.items()},
    }


if __name__ == "__main__":
    runs = sorted(path.parent for path in Path(sys.argv[1]).glob("*/*/*/*/report.html"))
    results = list(map(summarise, runs))
    writer = csv.DictWriter(sys.stdout, list(results[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(results)
