"""Run directories written without training."""

import html.parser
import json
from pathlib import Path

from agent57_acme.cli.main import make_parser
from agent57_acme.cli.report import run
from agent57_acme.config import load_config
from agent57_acme.config.rendering import to_toml
from agent57_acme.report.writing import compose, read_results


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
    (path / "spec.json").write_text("{}")
    if steps > max((row["env_steps"] for row in training), default=0):
        training = [*training, {"env_steps": steps}]  # Every run logs a row as it stops.
    for stream, rows in {"evaluation": evaluations, "training": training}.items():
        if rows:
            (path / f"metrics/{stream}.jsonl").write_text(lines(rows))
    if names:
        (path / "variant.json").write_text(json.dumps(names))
    return path


def results_of(folder, at_steps=None):
    return read_results([folder], at_steps)[0]


def document_of(folder, at_steps=None):
    return compose(*read_results([folder], at_steps))


def tables_of(folder):
    return {table.title: table for part in document_of(folder).sections for table in part.tables}


def charts_of(folder):
    return {chart.title: chart for part in document_of(folder).sections for chart in part.charts}


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text.append(data.strip())


def report(*arguments):
    return run(make_parser().parse_args(["report", *map(str, arguments)]))
