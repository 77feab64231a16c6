"""Frames and minutes to the human score.

    python -m benchmarks.learning OUT_DIR [--together N] NAME='TRAIN ARGUMENTS' ...

Writes OUT_DIR/curves.csv, with a row for each evaluation, and prints a line for each run.
"""

import argparse
import csv
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agent57_acme.environments.games import published_scores
from agent57_acme.runs.directory import RunDirectory
from benchmarks.runs import Row, read_rows, train


def curve(folder: Path) -> list[Row]:
    """Returns the evaluations. Training time counts from the first update, after compilation."""
    config = RunDirectory(folder).load_config()
    training = read_rows(folder, "training")
    began = next(row["seconds"] for row in training if row["learner_updates"])
    return [
        {
            "run": folder.name,
            "env": config.env.name,
            "frames": row["env_steps"] * config.env.action_repeat,
            "seconds": round(row["seconds"], 1),
            "training_seconds": round(
                max(min(row["seconds"], training[-1]["seconds"]) - began, 0), 1
            ),
            "episodes": len(row["returns"]),
            "arm": row["arm"],
            "score": round(row["mean"], 2),
        }
        for row in read_rows(folder, "evaluation")
    ]


def describe(rows: list[Row]) -> str:
    last = rows[-1]
    line = f"{last['run']}: {last['score']} at {last['frames'] / 1e6:.2f}M frames"
    if last["env"] not in published_scores():
        return line
    human = published_scores()[last["env"]].human
    passed = next((row for row in rows if row["score"] > human), None)
    if passed is None:
        return f"{line}; never above human ({human})"
    return (
        f"{line}; first above human ({human}) at {passed['frames'] / 1e6:.2f}M frames, "
        f"{passed['training_seconds']:.0f} s of training"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("runs", nargs="+", metavar="NAME='TRAIN ARGUMENTS'")
    parser.add_argument("--together", type=int, default=1, help="runs side by side")
    arguments = parser.parse_args()

    def run(entry: str) -> list[Row]:
        name, _, train_arguments = entry.partition("=")
        train(arguments.out / name, shlex.split(train_arguments))
        rows = curve(arguments.out / name)
        print(describe(rows), flush=True)
        return rows

    with ThreadPoolExecutor(arguments.together) as pool:
        rows = [row for rows in pool.map(run, arguments.runs) for row in rows]
    with (arguments.out / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
