"""The report on one run."""

from collections.abc import Iterable

import numpy as np

from agent57_acme.config import Config
from agent57_acme.report import metrics
from agent57_acme.report.arms import arms_section
from agent57_acme.report.colours import distinct_colours
from agent57_acme.report.curves import Curve, binned, column
from agent57_acme.report.document import Chart, Document, Section, Series, Table, figure
from agent57_acme.report.grouping import agent_settings, collect
from agent57_acme.report.loading import Run
from agent57_acme.report.rows import number
from agent57_acme.report.scoring import Result
from agent57_acme.report.tables import environment_tables, seed_table

_DRAWN_ELSEWHERE = {"env_steps", "learner_updates", "episodes", "seconds", "episode_return"}
_ACTIVITIES = ("environment", "inference", "replay", "weights", "update", "evaluation")
_SHARE_BINS = 60


def describe_run(result: Result, rule: str) -> Document:
    run = result.run
    keys = metrics.training_keys([run])
    shares = [key for key in keys if key.partition("/")[0].endswith("_time") and "/" in key]
    known = {key for metric in metrics.KNOWN for key in metric.keys_in(keys)}
    others = [
        metrics.Metric(key, "Value", key)
        for key in keys
        if key not in {*known, *shares, *_DRAWN_ELSEWHERE} and not key.startswith("info/")
    ]

    def charts(chosen: Iterable[metrics.Metric]) -> list[Chart]:
        return [_metric_chart(run, metric, keys) for metric in chosen]

    sections = [
        Section(
            "Score",
            "The band spans an evaluation's episodes. Training returns include exploration.",
            [*_score_charts(run), *charts([metrics.EPISODE_LENGTH]), *_info_charts(run)],
        ),
        arms_section(run),
        Section("Novelty", charts=charts(metrics.NOVELTY)),
        Section("Losses", charts=charts(metrics.LEARNING)),
        Section(
            "Throughput",
            "Waiting for the replay ratio counts as replay, so the role with little of it is the "
            "bottleneck.",
            [*charts(metrics.THROUGHPUT), *_time_charts(run, shares)],
        ),
        Section("Other metrics", charts=charts(others)),
        Section(
            "Result",
            tables=[
                seed_table([result], rule),
                *(environment_tables([result], rule) if run.game else []),
                *_settings_tables(run.config),
            ],
        ),
    ]
    subtitle = f"{result.group}, seed {run.config.run.seed}. {rule}"
    return Document(result.environment, subtitle, _facts(result), _warnings(result), sections)


def _facts(result: Result) -> dict[str, str]:
    run, summary = result.run, result.run.summary
    seconds = number(summary.get("seconds"))
    unit, size = metrics.time_unit(seconds)
    facts = {"Status": run.status, "Score": figure(result.score)}
    if run.game:
        facts["Human-normalised (%)"] = figure(100 * result.normalised, 1)
        facts["Frames"] = figure(run.env_steps * run.config.env.action_repeat, 0)
    return facts | {
        "Environment steps": figure(run.env_steps, 0),
        "Learner updates": figure(number(summary.get("learner_updates")), 0),
        "Episodes": figure(number(summary.get("episodes")), 0),
        f"Time ({unit})": figure(seconds / size, 1),
    }


def _warnings(result: Result) -> list[str]:
    warnings = [f"Flags: {'; '.join(result.flags.values())}."] if result.flags else []
    if error := result.run.summary.get("error"):
        warnings.append(f"The run failed: {error}")
    if not result.run.training:
        warnings.append("There are no training metrics to draw.")
    return warnings


def _score_charts(run: Run) -> list[Chart]:
    seconds = np.nanmax([0, *column(run.training[-1:] + run.evaluations[-1:], "seconds")])
    experience = metrics.experience_axis(run)
    axes = {experience.label.lower(): experience, "time": metrics.time_axis(seconds)}
    return [
        Chart(
            f"Score against {name}",
            axis.label,
            "Episode return",
            _series(
                evaluation=metrics.evaluation_curve(run, axis),
                training=metrics.training_curve(run, "episode_return", axis),
            ),
            metrics.score_levels(run),
        )
        for name, axis in axes.items()
    ]


def _info_charts(run: Run) -> list[Chart]:
    return [
        Chart(
            name,
            metrics.experience_axis(run).label,
            "Mean per episode",
            _series(
                evaluation=metrics.evaluation_info_curve(run, name),
                training=metrics.training_curve(run, f"info/{name}"),
            ),
        )
        for name in metrics.info_names([run])
    ]


def _metric_chart(run: Run, metric: metrics.Metric, keys: list[str]) -> Chart:
    curves = {
        "" if key == metric.pattern else key.rpartition("_")[0]: metrics.training_curve(run, key)
        for key in metric.keys_in(keys)
    }
    x_label = metrics.experience_axis(run).label
    return Chart(metric.title, x_label, metric.unit, _series(**curves), style=metric.style)


def _time_charts(run: Run, keys: list[str]) -> list[Chart]:
    activities = list(dict.fromkeys([*_ACTIVITIES, *(key.partition("/")[2] for key in keys)]))
    colours = dict(zip(activities, distinct_colours(len(activities)), strict=True))
    axis, charts = metrics.experience_axis(run), []
    for role, own in collect(keys, lambda key: key.partition("_time/")[0]).items():
        rows = [row for row in run.training if any(key in row for key in own)]
        x = axis.of(rows)
        columns = np.nan_to_num([x, *(100 * column(rows, key) for key in own)])
        x, *shares = binned(x, columns.T, _SHARE_BINS).T
        names = [key.partition("/")[2] for key in own]
        series = [Series(n, colours[n], Curve(x, y)) for n, y in zip(names, shares, strict=True)]
        title = f"Where {role} time goes"
        charts.append(Chart(title, axis.label, "Share of time (%)", series, style="shares"))
    return charts


def _settings_tables(config: Config) -> list[Table]:
    paper = agent_settings(Config())
    rows = [[k, v, paper[k]] for k, v in agent_settings(config).items() if v != paper[k]]
    header = ["Setting", "This run", "Default"]
    return [Table("Settings that differ from the paper's Agent57", header, rows)] if rows else []


def _series(**curves: Curve) -> list[Series]:
    colours = distinct_colours(len(curves))
    return [Series(name, colours[i], curve) for i, (name, curve) in enumerate(curves.items())]
