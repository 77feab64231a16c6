"""Times `agent57 report` on a synthetic sweep: 57 games x 3 seeds, 100,000 rows in each run.

    python -m benchmarks.reporting [--evaluations N] [--formats html,pdf] [--keep DIR]

The runs share one training file through hard links, so it comes from the page cache.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from agent57_acme.config import load_config
from agent57_acme.config.rendering import to_toml
from agent57_acme.environments.atari.games import published_scores

_SEEDS, _ROWS, _STEPS_PER_ROW, _ARMS = 3, 100_000, 10_000, 32
_STEPS = _ROWS * _STEPS_PER_ROW
_SCALARS = """
    steps_per_second updates_per_second episodic_novelty intrinsic_reward lifelong_novelty
    action_accuracy action_loss extrinsic_error extrinsic_value intrinsic_error intrinsic_value
    extrinsic_gradient intrinsic_gradient loss rnd_error episode_return episode_length
"""
_SHARES = {
    "actor": ("environment", "replay", "inference", "weights"),
    "learner": ("replay", "update"),
}


def write_training(path: Path, rng: np.random.Generator) -> None:
    bodies = [json.dumps(_measurements(rng))[1:] for _ in range(997)]
    with path.open("w") as file:
        for i in range(1, _ROWS + 1):
            totals = {"env_steps": i * _STEPS_PER_ROW, "learner_updates": 50 * i}
            totals |= {"episodes": 8 * i, "seconds": 10 * i}
            file.write(f"{json.dumps(totals)[:-1]}, {bodies[i % len(bodies)]}\n")


def write_evaluations(path: Path, count: int, game: str, rng: np.random.Generator) -> None:
    scores, progress = published_scores()[game], np.linspace(1 / count, 1, count)
    reach = rng.uniform(0.6, 1) * (scores.agent57 - scores.random)
    returns = scores.random + reach * progress[:, None] ** 2 * rng.uniform(0.7, 1.1, (count, 5))
    with path.open("w") as file:
        for share, episodes in zip(progress.tolist(), returns.round().tolist(), strict=True):
            row = {"env_steps": round(share * _STEPS), "seconds": share * 10 * _ROWS, "arm": 0}
            row |= {"mean": sum(episodes) / 5, "returns": episodes, "cut_short": 0}
            file.write(json.dumps(row) + "\n")


def write_sweep(root: Path, evaluations: int) -> None:
    """Long evaluation files are shared too, which makes their scores meaningless."""
    rng, share_evaluations = np.random.default_rng(0), evaluations > 2000
    write_training(root / "training.jsonl", rng)
    write_evaluations(root / "evaluation.jsonl", evaluations, "alien", rng)
    summary = {"agent57_acme_format": 1, "status": "finished", "env_steps": _STEPS}
    for game in published_scores():
        for seed in range(_SEEDS):
            run = root / "sweep" / game / f"seed{seed}"
            (run / "metrics").mkdir(parents=True)
            config = load_config("", {"env.name": game, "run.seed": seed})
            (run / "config.toml").write_text(to_toml(config), encoding="utf-8")
            (run / "summary.json").write_text(json.dumps(summary))
            os.link(root / "training.jsonl", run / "metrics/training.jsonl")
            if share_evaluations:
                os.link(root / "evaluation.jsonl", run / "metrics/evaluation.jsonl")
            else:
                write_evaluations(run / "metrics/evaluation.jsonl", evaluations, game, rng)


def time_report(folder: Path, out: Path) -> str:
    """Times the whole command, imports included."""
    command = [sys.executable, "-m", "agent57_acme", "report", folder, "--out", out]
    wall, cpu = time.perf_counter(), _children_cpu()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - wall, _children_cpu() - cpu
    return f"{out.name}: {wall:.1f} s, {cpu:.1f} CPU s, {out.stat().st_size / 1e6:.2f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1000, help="rows in each run")
    parser.add_argument("--formats", default="html,pdf,tex,csv")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        root.mkdir(exist_ok=True)
        write_sweep(root, arguments.evaluations)
        print(f"Training rows are {(root / 'training.jsonl').stat().st_size / _ROWS:.0f} bytes.")
        print(time_report(root / "sweep/alien/seed0", root / "one_run.html"))
        for suffix in arguments.formats.split(","):
            print(time_report(root / "sweep", root / f"sweep.{suffix}"))


def _measurements(rng: np.random.Generator) -> dict[str, Any]:
    row: dict[str, Any] = {name: rng.random() for name in _SCALARS.split()}
    for role, activities in _SHARES.items():
        shares = rng.dirichlet(np.ones(len(activities))).tolist()
        row |= {f"{role}_time/{name}": s for name, s in zip(activities, shares, strict=True)}
    episodes = rng.multinomial(8, np.full(_ARMS, 1 / _ARMS)).tolist()
    returns = [float(rng.integers(10_000)) if count else None for count in episodes]
    return row | {"arm_episodes": episodes, "arm_returns": returns}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
