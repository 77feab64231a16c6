"""Draws a paper's figures from a folder of runs: python paper_figure.py RUNS OUT_DIR"""

import csv
import sys
from pathlib import Path

from agent57_acme.report import write_figure

runs, out = sys.argv[1], Path(sys.argv[2])
write_figure([runs], out / "score.pdf")
write_figure([runs], out / "length.png", metric="episode_length")

# Each figure's curves lie beside it, for a table or a plot of your own.
with (out / "score.curves.csv").open(encoding="utf-8") as file:
    last_points = {(row["environment"], row["group"]): row for row in csv.DictReader(file)}
for (environment, group), row in last_points.items():
    interval = f" ({float(row['low']):.3g} to {float(row['high']):.3g})" if row["low"] else ""
    print(f"{environment}, {group}: {float(row['mean']):.3g}{interval}, seeds: {row['seeds']}")
