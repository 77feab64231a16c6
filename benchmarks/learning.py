"""Frames and minutes to a score, and the curves on the way.

    python -m benchmarks.learning RUN_DIR... > curves.csv

turns the metrics of any runs into a table with a row for each evaluation and each training mean.
"""

import csv
import sys
import tempfile
from pathlib import Path

from agent57_acme.runs.directory import RunDirectory
from benchmarks.common import Results
from benchmarks.runs import Row, read_rows, start


def curve(folder: Path) -> list[Row]:
    """Training seconds count from the first update, and so leave out compilation."""
    repeat = RunDirectory(folder).load_config().env.action_repeat
    training = read_rows(folder, "training")
    began = next(row["seconds"] for row in training if row["learner_updates"])

    def point(row: Row, kind: str, episodes: int, score: float) -> Row:
        seconds = min(row["seconds"], training[-1]["seconds"])
        return {
            "run": folder.name,
            "kind": kind,
            "frames": row["env_steps"] * repeat,
            "training_seconds": round(max(seconds - began, 0)),
            "episodes": episodes,
            "score": round(score, 2),
        }

    return [
        point(row, "training", sum(row["arm_episodes"]), row["episode_return"])
        for row in training
        if "episode_return" in row
    ] + [
        point(row, "final" if "final" in row else "evaluation", len(row["returns"]), row["mean"])
        for row in read_rows(folder, "evaluation")
    ]


def time_to_score(arguments: list[str], score: float, minutes: float) -> Results:
    """Trains until an evaluation reaches `score`, then plays the last weights for 30 episodes."""
    goal = [f"run.target_return={score}", "run.target_streak=1", "evaluation.final_episodes=30"]
    with tempfile.TemporaryDirectory() as name:
        if start(Path(name), [*arguments, "--minutes", str(minutes), "--set", *goal]).wait():
            raise RuntimeError(f"agent57 train {' '.join(arguments)} failed.")
        rows = [row for row in curve(Path(name)) if row["kind"] != "training"]
    return {
        "first_at_score": next((row for row in rows if row["score"] >= score), None),
        "final": rows[-1],
        "evaluations": " ".join(f"{row['frames'] / 1e6:.1f}M:{row['score']}" for row in rows),
    }


if __name__ == "__main__":
    points = [row for folder in sys.argv[1:] for row in curve(Path(folder))]
    writer = csv.DictWriter(sys.stdout, list(points[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(points)
