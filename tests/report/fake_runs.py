"""Run directories written without training."""

import json
from pathlib import Path

from agent57_acme.config import load_config
from agent57_acme.config.rendering import to_toml
from agent57_acme.report.loading import find_runs, load_run
from agent57_acme.report.scoring import score_runs, scoring_rule
from agent57_acme.report.writing import compose


def evaluation(steps, score, **more):
    row = {"env_steps": steps, "seconds": steps / 10, "arm": 0, "mean": score}
    return row | {"returns": [score - 1, score + 1], "cut_short": 0} | more


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_run(
    path: Path,
    env="pong",
    seed=0,
    *,
    evaluations=(),
    training=(),
    settings=None,
    presets="",
    names=None,
    **summary,
):
    (path / "metrics").mkdir(parents=True)
    config = load_config(presets, {"env.name": env, "run.seed": seed, **(settings or {})})
    (path / "config.toml").write_text(to_toml(config), encoding="utf-8")
    steps = max((row["env_steps"] for row in [*evaluations, *training]), default=0)
    summary = {"agent57_acme_format": 1, "status": "finished", "env_steps": steps} | summary
    (path / "summary.json").write_text(json.dumps(summary))
    for stream, rows in {"evaluation": evaluations, "training": training}.items():
        if rows:
            (path / f"metrics/{stream}.jsonl").write_text(lines(rows))
    if names:
        (path / "variant.json").write_text(json.dumps(names))
    return path


def results_of(folder, at_steps=None):
    return score_runs([load_run(path, 200, at_steps) for path in find_runs([folder])], at_steps)


def document_of(folder, at_steps=None):
    return compose(results_of(folder, at_steps), scoring_rule(at_steps))


def tables_of(folder):
    return {table.title: table for part in document_of(folder).sections for table in part.tables}


def charts_of(folder):
    return {chart.title: chart for part in document_of(folder).sections for chart in part.charts}
