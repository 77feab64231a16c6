"""Reduces the sweeps in launch/claims to one row for each run, and draws each as a dot.

python -m benchmarks.claims runs/claims docs/images/claims.png > benchmarks/results/claims.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from agent57_acme.runs.directory import RunDirectory
from benchmarks.runs import Row, read_rows

_PANELS = (
    ("novelty", "final_return", "Novelty", "final return"),
    ("embedding", "coverage", "Embedding", "share of the maze covered"),
    ("split", "final_return", "Split networks", "final return of arm 0"),
    ("bandit", "exploring_share", "Bandit: choices", "share of episodes on arms 16 to 31"),
    ("bandit", "training_return", "Bandit: earnings", "training return, second half"),
    ("discount", "final_return", "Discount", "final return of arm 0"),
)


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
        "reached_target": summary["stopped_by"] == "target",
        **{name: "" if x is None else round(float(x), 3) for name, x in figures.items()},
    }


def draw(results: list[Row], path: str) -> None:
    figure = Figure(figsize=(14, 7), layout="constrained")
    grid = figure.subplots(2, 3, width_ratios=(3, 2, 2))
    for axes, (claim, key, title, label) in zip(grid.flat, _PANELS, strict=True):
        rows = [row for row in results if row["claim"] == claim]
        tasks, variants = (sorted({row[name] for row in rows}) for name in ("task", "variant"))
        for place, variant in enumerate(variants):
            own = [row for row in rows if row["variant"] == variant]
            offset = (place + 0.5) / len(variants) * 0.8 - 0.4
            xs = [tasks.index(r["task"]) + offset + 0.025 * (int(r["seed"][4:]) - 2) for r in own]
            axes.scatter(xs, [row[key] for row in own], s=18, label=variant)
        axes.set(title=title, ylabel=label, ylim=(-0.05, 1.05), xlim=(-0.5, len(tasks) - 0.5))
        axes.set_xticks(range(len(tasks)), tasks)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    runs = sorted(path.parent for path in Path(sys.argv[1]).glob("*/*/*/*/report.html"))
    results = list(map(summarise, runs))
    writer = csv.DictWriter(sys.stdout, list(results[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(results)
    draw(results, sys.argv[2])
